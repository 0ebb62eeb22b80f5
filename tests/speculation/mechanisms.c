/* Each mechanism, on the kind of loop that it is for. */
#include "show.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#define N 3000

static unsigned mix(unsigned x) {
    for (int k = 0; k < 4; k++)
        x = (x ^ x >> 13) * 2654435761u + 1;
    return x;
}

struct set { unsigned *keys; int count; };

static int covers(const struct set *set, unsigned key) {
    for (int k = 0; k < set->count; k++)
        if (set->keys[k] % 20 == key % 20)
            return 1;
    return 0;
}

static void add(struct set *set, unsigned key) {
    set->keys = realloc(set->keys, (set->count + 1) * sizeof key);
    set->keys[set->count++] = key;
}

static int stack[64], top;
static struct { double sum; long calls; } totals;

static int walk(unsigned x) {
    int steps = 0;
    top = 0;
    stack[top++] = x % 12;
    while (top > 0) {
        int depth = stack[--top];
        steps++;
        if (depth > 1 && top < 60)
            stack[top++] = depth - 1, stack[top++] = depth / 2;
    }
    totals.sum += sqrt(steps);
    totals.calls++;
    return steps;
}

static unsigned cells[N], list[N];
static int steps[N];
static struct record { char name[11]; short count; double weight; } records[N];

int main(void) {
    struct set set = { 0, 0 };
    for (int i = 0; i < N; i++) /* speculate: read-mostly; keeps; squashes */
        if (!covers(&set, mix(i)))
            add(&set, mix(i));
    show_bytes("set", set.keys, set.count * sizeof *set.keys);

    int listed = 0;
    for (int i = 0; i < N; i++) { /* speculate: validated prefix; keeps */
        const unsigned key = mix(i);
        list[listed++] = key;
        listed -= key % 3 == 0;
    }
    for (int i = 0; i < N; i++) /* speculate: checked private scratch (`stack`, `top`) with deferred operations; keeps */
        steps[i] = walk(mix(i));
    for (int i = 0; i < N; i++) { /* speculate: write buffer; keeps; squashes */
        unsigned *cell = &cells[i * i % 200];
        *cell += i;
        cells[mix(*cell) % N] ^= *cell;
    }
    for (int i = 0; i < N; i++) { /* speculate: write buffer; keeps */
        struct record *own = &records[mix(i) % N], copy = *own;
        memset(own->name, 'a' + i % 26, 7);
        memmove(own->name + 3, own->name + 1, 8);
        own->count += own->name[9] + copy.name[2];
        own->weight = copy.weight / 3 + own->count;
    }
    for (int i = 0; i < N; i++) { /* speculate: validated prefix; keeps */
        unsigned key = mix(i + listed);
        if (key % 4)
            continue;
        printf("%u\n", key);
    }
    SHOW(list), SHOW(listed), SHOW(steps), SHOW(stack), SHOW(totals), SHOW(cells), SHOW(records);
    return 0;
}
