/* C that a scheme says in another way. */
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct node { struct node *next; union { int whole; float part; } value; } node;
enum colour { RED = -2, GREEN };
static node last = { &last, { 3 } }, first = { .value.whole = 1, .next = &last };
static const char *const words[] = { "end", "tab\there" " too", "\xc3\xa9" };
static int end, END = 2, (*pick[2])(int);

static int loop(int not) { return not ? not * loop(not - 1) : 1; }
static int by_size(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static int classify(int n) {
    int score = 0;
    for (int i = 0, j = n; i < j; i++, j--)
        switch (i % 4) {
        case 0: case 1: score++;
        default: score += 2; break;
        case 3: if (j > 7) break; score *= 2;
        }
    do { if (n-- % 2) continue; score++; } while (n > 0);
    return score;
}

int main(int argc, char **argv) {
    int values[] = { 3, 'a', GREEN, [5] = 1 }, (*all)[6] = &values;
    char text[16] = "ab";
    struct timespec now = { 0, 5 };
    qsort(values, sizeof values / sizeof *values, sizeof(int), by_size);
    pick[1] = loop;
    argc > 1 && puts(argv[1]);
    assert(first.next->next == &last);
    end = (END++, -1u > 0) + - -END;
    strcat(text, __func__);
    end += strerror_r(1, text + 12, 4) > 0;
    printf("%d %d %d %s %s %s %ld\n", (*all)[0], pick[1](5), classify(12), text, words[1], words[2], now.tv_nsec);
    printf("%d %d %a %lld\n", end, first.next->value.whole, fmod(7.5f, 2), -9223372036854775807LL - 1);
    return !end == 0;
}
