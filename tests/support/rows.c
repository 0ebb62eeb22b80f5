/* Loops with a dry run, each entered in ways that it must allow and in the nearest that it must not. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifndef REACH
#define REACH 0
#endif
enum { N = 8, ROWS = 40 };

struct cell { int value; };
struct plan { int n; const int *gaps; };
static struct cell pool[4 * N * ROWS];

static void mix(struct cell *out, const struct cell *in, int n, int gap) {
    if (n == 1) {
        out[REACH].value = (out->value * 3 + in->value) % 1009;
        return;
    }
    mix(out, in, n / 2, gap);
    mix(out + n / 2 * gap, in + n / 2 * gap, n - n / 2, gap);
}

static void rows(struct cell *out, int step, const struct cell *in, int other, int n, int gap) {
    for (int i = 0; i < ROWS; i++) /* site */
        mix(out + i * step, in + i * other, n, gap);
}

/* Its extents come from a table, which it may itself overwrite. */
static void hop(int *at, const int *gaps) {
    *at = abs(*at - 1) % 2;
    if (*gaps)
        hop(at + *gaps, gaps + 1);
}

static void hops(int *first, const struct plan *plan) {
    for (int i = 0; i < plan->n; i++) /* site */
        hop(first + i * N, plan->gaps);
}

static void unless_same(struct cell *out, const struct cell *in, int n) {
    if (out == in)
        n += N;
    if (n < 0)
        printf("negative\n");
    else
        mix(out, out, n, 1);
}

static void compared(struct cell *out, const struct cell *in, int n) {
    for (int i = 0; i < ROWS; i++) /* site */
        unless_same(out + i * N, in + i, n);
}

static void chained(struct cell *cells, int ahead) {
    for (int i = 0; i < ROWS; i++) { /* site */
        mix(cells + i * N, cells + i * N, N, 1);
        cells[i * N + ahead].value = i;
    }
}

int main(int argc, char **argv) {
    static int numbers[(ROWS + 2) * N], near[] = {3, 4, 0}, far[] = {3, 5, 0};
    struct cell *far_off = pool + 2 * N * ROWS;
    int *last = numbers + (ROWS - 1) * N;
    unsigned hash = 0;
    for (int i = 0; i < 4 * N * ROWS; i++)
        pool[i].value = i * 7 % 31;
#define WAY(name, ...) if (!strcmp(argv[1], #name)) __VA_ARGS__
    WAY(apart, rows(pool, N, far_off, N, N, 1));
    WAY(overlapping, rows(pool, N, far_off, N, N + 1, 1));
    WAY(adjacent, rows(pool, N, pool + N * ROWS, 1, N, 1));
    WAY(touching, rows(pool, N, pool + N * ROWS - 1, 1, N, 1));
    WAY(in_place, rows(pool, N, pool, N, N, 1));
    WAY(from_next_row, rows(pool, N, pool + 1, N, N, 1));
    WAY(backwards, rows(far_off, -N, far_off + N, 0, N, 1));
    WAY(backwards_over_input, rows(far_off, -N, far_off - N * ROWS + 1, 0, N, 1));
    WAY(columns, rows(pool, 1, pool, 1, N, ROWS));
    WAY(wrapping_columns, rows(pool, 1, pool, 1, N, ROWS - 1));
    WAY(one_row, rows(pool, 0, far_off, N, N, 1));
    WAY(short_hops, hops(numbers, &(struct plan){ROWS, near}));
    WAY(long_hops, hops(numbers, &(struct plan){ROWS, far}));
    WAY(table_behind, last[1] = 1, hops(numbers, &(struct plan){ROWS - 1, last + 1}));
    WAY(table_in_last_row, last[1] = 1, hops(numbers, &(struct plan){ROWS, last + 1}));
    WAY(table_in_first_row, hops(numbers, &(struct plan){ROWS, numbers}));
    WAY(never_same, compared(pool + 1, pool, N));
    WAY(once_same, compared(pool, pool + 3 * (N - 1), N));
    WAY(complaining, compared(pool + 1, pool, -1));
    WAY(own_row, chained(pool, N - 1));
    WAY(next_row, chained(pool, N));
    for (int i = 0; i < 4 * N * ROWS; i++)
        hash = hash * 31 + pool[i].value + numbers[i % (ROWS * N)];
    printf("%d %u\n", argc, hash);
}
