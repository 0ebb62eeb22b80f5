/* Loops that look independent for a reason that does not quite hold. */
#include "show.h"
#include <limits.h>
#define N 200
static int out[N], scratch[4], seen[4], calls[N];
static _Bool flags[8];
static struct total { long sum; } total;

static struct total *counted(int i) {
    calls[i]++;
    return &total;
}

/* The second call prints what the first one left in the scratch array. */
static void traced(int debug) {
    for (int i = 0; i < N; i++) { /* expect: guarded */
        if (debug && i == 0)
            printf("left %d\n", scratch[1]);
        for (int j = 0; j < 4; j++)
            scratch[j] = i + j;
        out[i] += scratch[0] * scratch[3];
    }
}

static void aliased(const int *weights) {
    for (int i = 0; i < N; i++) { /* expect: guarded */
        int weight = weights[1];
        for (int j = 0; j < 4; j++)
            seen[j] = i ^ j;
        out[i] += seen[2] * seen[3] + weight;
    }
}

static void divided(int *a, int dividend, int divisor) {
    for (int i = 0; i < N / 2; i++) /* expect: guarded */
        if (divisor != -1)
            a[i + dividend / divisor] = a[i] + 1;
}

int main(int argc, char **argv) {
    (void)argv;
    traced(0);
    traced(1);
    aliased(calls);
    aliased(seen);
    divided(out, N, 2);
    if (argc > 1)
        divided(out, INT_MIN + argc - 2, 1 - argc);
    for (int i = 0; i < N; i++) /* expect: parallel */
        counted(i)->sum += i;
    for (int i = 0; i < N; i++) /* expect: parallel */
        flags[i * i % 8] |= out[i] > 5;
    SHOW(out), SHOW(total), SHOW(calls), SHOW(flags);
    return 0;
}
