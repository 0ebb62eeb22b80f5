/* What Java lacks of C: unsigned numbers, pointers, records as values, and the freedom of lists. */
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct point { int x; double class[2]; struct { char tag[4]; } inner; } point;
struct node { short key; struct node *next; };

static point origin = {.class = {[1] = 2.5}, {"abc"}}, several[3] = {1, 2, 3, "x", {4}};
static const char *const words[] = {"pear", "fig", "apple", NULL};
static int table[40] = {1, [20] = 2, 3}, *middle = &table[20], calls;
static unsigned char bytes[] = "\xff\x80z";

static int twice(int x) { int *p = &x; *p *= 2; return x; }
static int next(void) { return calls++; }
static int overtake(void) { return calls += 10, 1; }
static int (*const steps[])(int) = {twice, &twice};
static void swap(int *a, int *b) { int held = *a; *a = *b; *b = held; }
static point moved(point p) { p.class[0]++; p.inner.tag[0] = 'M'; return p; }
static long depth(long n) { return n ? 1 + depth(n - 1) : 0; }
static int by_x(const void *a, const void *b) { return ((const point *)b)->x - ((const point *)a)->x; }
static int by_text(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static void unsigneds(void) {
    const uint64_t values[] = {1, 7, 200, 40000, 0x80000001, UINT_MAX, 0x8000000000000401, ULONG_MAX};
    for (size_t i = sizeof values / sizeof *values; i-- > 0;) {
        uint64_t l = values[i];
        unsigned u = l;
        unsigned short s = l;
        uint8_t b = l, cells[2] = {b, b};
        printf("%lu %lu %lu %u %u %u %d %d %d", l / 7, l % 1000, l >> 3, u / 3, u % 7, u >> 1, s >> 2, b + s, -b);
        printf(" %d%d%d%d %.1f %.1f %.1f", l > 9, u > -2, u > -2L, b == 200, (double)l, (float)l, u * 1.0);
        long wide = -1;
        int narrow = -9;
        wide += u, narrow /= u, l /= -3, u >>= 4, s %= 7, b *= 0.5, calls = 0, cells[next()] /= 3;
        printf(" %ld %d %lu %u %d %d %d %d", wide, narrow, l, u, s, b, cells[0], calls);
        printf(" %lu %u %d\n", (uint64_t)(values[i] / 2 * 1.5), (unsigned)(3e9 + i), ++cells[1] << 8);
    }
    printf("%d %d %d %zu\n", bytes[0], (char)bytes[1], table[bytes[0] - 235], sizeof(point));
}

static void pointers(void) {
    int a = 1, b = 2, grid[3][4] = {{1, 2}, [2] = {9, 8, 7, 6}}, (*row)[4] = grid, *end = *(grid + 3);
    swap(&a, &b);
    swap(&grid[0][1], &origin.x);
    printf("%d %d %d %d %d %d\n", a, b, origin.x, middle[1], middle[-20], steps[1](4) + (*steps[0])(1));
    printf("%d", (*row++)[0]);
    printf(" %d %td %td %d %d\n", row[1][2], row - grid, end - *row, end == &grid[2][4], *row >= end);
    struct node *list = NULL, **last = &list;
    for (int i = 0; i < 4; i++, last = &(*last)->next) {
        *last = malloc(sizeof **last);
        **last = (struct node){i * i, NULL};
    }
    for (struct node *it = list; it; it = it->next) printf("%d%s", it->key, it->next ? " -> " : "\n");
    char text[8] = "abc", *cursors[2] = {text, text + 1};
    calls = 0;
    *cursors[next()]++ -= 32;
    for (const char *const *word = words; *word; word++) putchar((*word)[1]);
    printf(" %s %s %c %d\n", text, cursors[0], "0123456789"[calls], (a++, b++, a + b));
}

static void records(void) {
    point copy = origin, other = moved(copy), *held = &copy;
    held->class[1] = 9;
    several[2] = copy;
    copy.x = 77;
    printf("%g %g %s %s %g\n", origin.class[1], other.class[0], other.inner.tag, copy.inner.tag, copy.class[0]);
    held = &several[0];
    qsort(several, 3, sizeof(point), by_x);
    memmove(several + 1, several, 2 * sizeof *several);
    several[0].class[0] = 5;
    memset(&other, 0, sizeof other);
    printf("%d %d %g %g %d\n", held->x, several[2].x, several[1].class[0], several[2].class[1], other.inner.tag[0]);
    const char *sorted[3];
    memcpy(sorted, words, sizeof sorted);
    qsort(sorted, 3, sizeof *sorted, by_text);
    printf("%s %s %s\n", sorted[0], sorted[1], sorted[2]);
}

int main(void) {
    volatile bool seen = false;
    seen += 2;
    unsigneds();
    pointers();
    records();
    calls += overtake();
    double (*root)(double) = sqrt;
    printf("%d %ld %d %g %a\n", seen, depth(50000), calls, root(2), 0x1.8p-3f * 0x.1p4);
}
