#include "support.h"

static unsigned long hash;

static unsigned next(unsigned long *state) {
    *state = *state * 6364136223846793005UL + 1442695040888963407UL;
    return (*state ^ *state >> 29) * 0xBF58476D1CE4E5B9UL >> 32;
}

int draw(int input, int salt, int most) {
    unsigned long state = input * 1000003UL + salt;
    return next(&state) % (most + 1);
}

int draw_size(int input, int salt, int most) {
    int way = draw(input, salt + 7919, 9);
    most = MIN(most, input > 10 ? most : most > 100 ? 40 : input > 6 ? 18 : 6);
    return way == 0 ? draw(input, salt, 2) : way < 3 ? most - draw(input, salt, 1) : draw(input, salt, most);
}

int draw_distance(int input, int salt, int most) {
    int reach = draw(input, salt + 7919, 1) ? most : 2;
    return draw(input, salt, 2 * reach) - reach;
}

void fill(void *data, size_t bytes, int real, int input, int salt) {
    unsigned long state = input * 1000003UL + salt;
#pragma bfca skip
    for (size_t at = 0; at < bytes; at += real ? real : 1) {
        unsigned bits = next(&state);
        /* Few enough values for ties to be common. */
        double wide = (bits % 61 - 20.0) / 41;
        float narrow = wide;
        if (real == sizeof wide)
            memcpy((char *)data + at, &wide, sizeof wide);
        else if (real)
            memcpy((char *)data + at, &narrow, sizeof narrow);
        else
            ((unsigned char *)data)[at] = bits;
    }
}

void fill_indices(int *indices, int count, int input, int salt) {
    int way = draw(input, salt, 4);
    unsigned long state = input * 1000003UL + salt;
#pragma bfca skip
    for (int i = 0; i < count; i++) {
        int other = way == 0 ? i : (int)(next(&state) % (i + 1));
        indices[i] = indices[other];
        indices[other] = way == 1 ? (int)(next(&state) % count) : i;
    }
    if (way == 2)
        indices[next(&state) % MIN(count, 12)] = indices[next(&state) % MIN(count, 3)];
}

void fill_starts(int *starts, int count, int input, int salt) {
    int start = 0;
#pragma bfca skip
    for (int i = 0; i < count; i++) {
        starts[i] = start;
        start += draw(input, salt + i, 3);
    }
    if (draw(input, salt, 2) == 0)
        starts[draw(input, salt + 1, MIN(count - 1, 9))] = 0;
}

void show_whole(unsigned long value) { hash = (hash ^ hash >> 31 ^ value) * 0x9E3779B97F4A7C15UL; }

/* C leaves open which NaN an operation gives, and which zero `fmax` does. */
void show_real(double value) {
    unsigned long bits = 1;
    if (value == value && value != 0)
        memcpy(&bits, &value, sizeof bits);
    show_whole(bits + (value == 0));
}

void show(const void *data, size_t bytes, int real) {
#pragma bfca skip
    for (size_t at = 0; at < bytes; at += real ? real : 1) {
        const unsigned char *element = (const unsigned char *)data + at;
        double wide;
        float narrow;
        if (real == sizeof wide)
            memcpy(&wide, element, sizeof wide), show_real(wide);
        else if (real)
            memcpy(&narrow, element, sizeof narrow), show_real(narrow);
        else
            show_whole(*element);
    }
}

void finish(const char *name, int input) {
    printf("%s input %d: %016lx\n", name, input, hash);
    hash = 0;
}
