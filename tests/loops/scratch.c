/* Memory that each iteration fills before it reads it. */
#include "show.h"
#include <stdlib.h>
#include <string.h>
#define N 500
static int out[N], large[40000], stack[16], top, kept[4];
struct work {
    int *buffer;
    int size;
};
struct pair {
    int first, second;
};

static void push(int x) { stack[top++] = x; }

static int through_globals(int x) {
    stack[0] = x;
    stack[1] = x % 7;
    return stack[0] * stack[1];
}

static int through_static(int x) {
    static int digits[3];
    for (int d = 0; d < 3; d++, x /= 10)
        digits[d] = x % 10;
    return digits[0] + digits[2];
}

static void keep(int x) { kept[1] = x; }

static void fill(int *cells, int count, int x) {
    for (int j = 0; j < count; j++)
        cells[j] = x + j;
}

static void variables(int n) {
    int row[10] = {7}, running[10], prefix[10] = {0}, lengths[n];
    struct pair pair = {1, 2};
    for (int i = 0; i < N; i++) { /* expect: parallel; writes firstprivate(row) lastprivate(row) */
        fill(row + 1, n, i);
        out[i] = row[0] + row[n];
    }
    SHOW(row);
    for (int i = 0; i < N; i++) { /* expect: parallel; writes running */
        running[0] = i;
        for (int j = 1; j < n; j++)
            running[j] = running[j - 1] % 5 + j;
        out[i] += running[0];
    }
    for (int i = 0; i < N; i++) { /* expect: speculative; says `prefix` */
        fill(prefix, out[i] % 10, i);
        out[i] += prefix[3];
    }
    for (int i = 0; i < N; i++) { /* expect: parallel */
        memset(lengths, 0, sizeof lengths);
        lengths[0] += i;
        out[i] += lengths[0] + (int)sizeof lengths;
    }
    for (int i = 0; i < N; i++) { /* expect: parallel */
        pair.first = i;
        out[i] += pair.first * pair.second;
    }
    for (int i = 0; i < N; i++) /* expect: parallel */
        if (out[i] % 50 == 3)
            pair = (struct pair){i, out[i]};
    for (int i = 0; i < N; i++) { /* expect: parallel; writes bfca_reserve(sizeof(large)) */
        fill(large, 20, i);
        out[i] += large[19] + large[30];
    }
    SHOW(pair), SHOW(large);
}

static void callees(void) {
    for (int i = 0; i < N; i++) /* expect: parallel; writes threadprivate(stack) */
        out[i] += through_globals(i);
    for (int i = 0; i < N; i++) /* expect: parallel; writes threadprivate(digits) */
        out[i] += through_static(i);
    for (int i = 0; i < N; i++) /* expect: parallel */
        keep(out[i]);
    for (int i = 0; i < 10; i++) /* expect: sequential; says (in push) */
        push(i);
    SHOW(kept), SHOW(stack);
}

static void buffers(int *cells, struct work *work, int n) {
    for (int i = 0; i < N; i++) { /* expect: parallel; writes bfca_slice */
        fill(cells + 2, n, i);
        for (int j = 0; j < n; j++)
            out[i] += cells[j + 2] % 3;
    }
    for (int i = 0; i < N; i++) { /* expect: parallel */
        for (int j = 0; j < work->size; j++)
            work->buffer[j] = i ^ j;
        for (int j = 0; j < work->size; j++)
            out[i] += work->buffer[work->size - 1 - j] * j;
    }
    show_bytes("cells", cells, (n + 2) * sizeof *cells);
}

static void addresses(void) {
    int cell, *seen[N];
    for (int i = 0; i < N; i++) { /* expect: speculative */
        cell = i;
        seen[i] = &cell;
    }
    printf("%d\n", *seen[0]);
}

int main(void) {
    int *cells = calloc(30, sizeof *cells);
    struct work work = {malloc(9 * sizeof(int)), 9};
    large[30] = 4;
    variables(8);
    callees();
    buffers(cells, &work, 28);
    addresses();
    SHOW(out);
    free(cells), free(work.buffer);
    return 0;
}
