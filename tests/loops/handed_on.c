/* Values that one iteration leaves for the next, and that need not keep the loop in order. */
#include "show.h"
#include <stdlib.h>
#include <string.h>
#define N 200

static double x[N], y[N];
static int label[N][8], out[N], seen[16];

static double unit(double value) {
    static double scale;
    if (scale == 0)
        scale = 1.5 / x[7];
    return value * scale;
}

static int square(int at) {
    static int *table;
    if (!table) {
        table = malloc(16 * sizeof *table);
        for (int k = 0; k < 16; k++)
            table[k] = k * k;
    }
    return table[at & 15];
}

static int ticket(void) {
    static int left;
    if (left == 0)
        left = 5;
    return left--;
}

static void first_uses(void) {
    int is_set = 0, first = 0;
    for (int i = 0; i < N; i++) /* expect: guarded; says first iterations run alone; writes = &scale; */
        y[i] = unit(x[i]);
    for (int i = 0; i < N; i++) /* expect: guarded; says first iterations run alone */
        out[i] = i > 20 ? square(i) : 0;
    for (int i = 0; i < N; i++) { /* expect: guarded; says first iterations run alone */
        if (!is_set && x[i] > 9)
            first = i, is_set = 1;
        out[i] += first;
    }
    for (int i = 0; i < N; i++) /* expect: sequential */
        out[i] += ticket();
    SHOW(y), SHOW(out), SHOW(first);
}

static void wrap_arounds(int n) {
    int before = n - 1, earlier = n - 2;
    double previous = -1, current;
    for (int i = 0; i < n; i++) { /* expect: guarded; says works out again */
        y[i] = x[i] + x[before] * x[earlier];
        earlier = before;
        before = i;
    }
    SHOW(y), SHOW(before), SHOW(earlier);
    for (int i = 0; i < n; i++) { /* expect: guarded; says works out again */
        double half = x[i] / 2;
        current = half * half;
        y[i] += current - previous;
        previous = current;
    }
    SHOW(y), SHOW(previous);
    for (int i = 0; i < n; i++) { /* expect: sequential */
        current = y[i];
        y[i] = current - previous;
        previous = current;
    }
    for (int i = 0; i < n; i++) { /* expect: sequential */
        y[i] += previous;
        previous = previous / 2 + x[i];
    }
    for (int i = 0; i < n; i++) { /* expect: speculative */
        y[i] += previous;
        if (x[i] > 3)
            previous = x[i];
    }
    SHOW(y);
}

static void differences(double *to, const double *from, int n) {
    double previous = 0;
    for (int i = 0; i < n; i++) { /* expect: guarded; says do not overlap */
        double current = from[i];
        to[i] = current - previous;
        previous = current;
    }
}

static void restored(int bins) {
    double dot = 3;
    int counts[16] = {5}, *heap = calloc(bins, sizeof *heap);
    for (int i = 0; i < N; i++) { /* expect: guarded; writes firstprivate(dot) */
        for (int k = 0; k < 8; k++)
            dot += label[i][k] * x[k];
        y[i] = dot;
        dot = 0;
    }
    for (int i = 0; i < N; i++) { /* expect: guarded; says works out again */
        for (int k = 0; k < 8; k++)
            out[i] += counts[label[i][k]]++;
        for (int k = 0; k < 16; k++)
            counts[k] = 0;
    }
    heap[1] = 9;
    for (int i = 0; i < N; i++) { /* expect: guarded; says works out again */
        for (int k = 0; k < 8; k++)
            out[i] += heap[label[i][k]]++;
        memset(heap, 0, bins * sizeof *heap);
    }
    for (int i = 0; i < N; i++) { /* expect: parallel */
        memset(heap, 0, bins * sizeof *heap);
        for (int k = 0; k < 8; k++)
            out[i] += heap[label[i][k]]++;
    }
    for (int i = 0; i < N; i++) { /* expect: speculative */
        for (int k = 0; k < 8; k++)
            out[i] += counts[label[i][k]]++;
        for (int k = 0; k < 15; k++)
            counts[k] = 0;
    }
    SHOW(y), SHOW(dot), SHOW(out), SHOW(counts), SHOW(heap[3]);
}

static void marked(int bins, int stray) {
    char *mark = calloc(bins, 1);
    mark[9] = stray;
    for (int i = 0; i < N - 1; i++) { /* expect: guarded; says starts as blank */
        for (int k = 0; k < 8; k++)
            mark[label[i][k]] = 1;
        for (int k = 0; k < 8; k++)
            out[i] += mark[label[i + 1][k]];
        for (int k = 0; k < 8; k++)
            mark[label[i][k]] = 0;
    }
    for (int i = 0; i < N - 1; i++) { /* expect: speculative */
        for (int k = 0; k < 8; k++)
            mark[label[i][k]] = 1;
        for (int k = 0; k < 8; k++)
            out[i] += mark[label[i + 1][k]];
        for (int k = 1; k < 8; k++)
            mark[label[i][k]] = 0;
    }
    SHOW(out);
}

/* An inspection could be written for this, and would always fail. */
static void marked_in_a_global(int stray) {
    static int weight[16];
    weight[3] = stray;
    for (int i = 0; i < N; i++) { /* expect: guarded; says starts as blank */
        for (int k = 0; k < 2; k++)
            weight[label[i][k]] = i;
        for (int k = 0; k < 16; k++)
            out[i] += weight[k] * k;
        for (int k = 0; k < 2; k++)
            weight[label[i][k]] = 0;
    }
    SHOW(out);
}

static void mostly_assigned(int period) {
    double fee = 0.5;
    for (int i = 0; i < N; i++) { /* expect: guarded; says or else waits for it */
        if (i % period == 1)
            fee = x[i];
        else if (label[i][0] < 12 && period < 9)
            fee = -x[i];
        y[i] = fee / (2 + fee * fee);
    }
    SHOW(y), SHOW(fee);
    for (int i = 0; i < N; i++) { /* expect: speculative */
        if (label[i][0] < 12)
            fee = fee / 2 + x[i];
        y[i] = fee;
    }
    for (int i = 0; i < N; i++) /* expect: guarded; writes atomic write */
        seen[label[i][0]] = period;
    SHOW(y), SHOW(seen);
    for (int i = 0; i < N; i++) /* expect: sequential */
        seen[i / 16] = seen[i / 16] * 3 % 7 + 1;
    for (int i = 0; i < N; i++) { /* expect: speculative */
        seen[(int)x[i] % 16] = 1;
        seen[(int)x[i] % 5] = 2;
    }
    SHOW(seen);
}

int main(int argc, char **argv) {
    for (int i = 0; i < N; i++) {
        x[i] = i % 23 + 1;
        for (int k = 0; k < 8; k++)
            label[i][k] = (i * 5 + k * k) % 16;
    }
    first_uses();
    wrap_arounds(argc > 1 ? 3 : N);
    differences(y, x, N), differences(y, y, N);
    SHOW(y);
    restored(16);
    marked(16, argc > 1);
    marked_in_a_global(argc > 1);
    mostly_assigned(argc > 1 ? 130 : 2);
    return argv == 0;
}
