/* Prints the bytes in a second that two of STREAM's triads move. Usage: triad ELEMENTS */
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec ts;
    clock_gettime(CLOCK_MONOTONIC, &ts);
    return ts.tv_sec + 1e-9 * ts.tv_nsec;
}

static double timed(int n, int steps, double *restrict a, double *restrict b, const double *restrict c)
{
    double start = now();
    for (int step = 0; step < steps; step++) { /* hot */
        for (int i = 0; i < n; i++)
            a[i] = b[i] + 3 * c[i];
        for (int i = 0; i < n; i++)
            b[i] = a[i] + 3 * c[i];
    }
    return now() - start;
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 0;
    if (n < 1) {
        fprintf(stderr, "usage: triad ELEMENTS\n");
        return 2;
    }
    double *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b), *c = malloc(n * sizeof *c);
    if (!a || !b || !c) {
        fprintf(stderr, "out of memory\n");
        return 1;
    }
    for (int i = 0; i < n; i++)
        a[i] = b[i] = 1, c[i] = i % 7;

    /* The data stays on a device for all steps, so the difference of two times has no copies in it. */
    timed(n, 1, a, b, c);
    double once = timed(n, 1, a, b, c), more;
    int steps = 1, all_steps = 2;
    do {
        all_steps += steps *= 4;
        more = timed(n, steps, a, b, c) - once;
    } while ((more < 0.2 || more < 2 * once) && steps < 1 << 20);

    for (int i = 0; i < n; i++)
        if (b[i] != 1 + 6.0 * all_steps * (i % 7)) {
            fprintf(stderr, "error: element %d is wrong\n", i);
            return 1;
        }
    printf("%.0f\n", 6.0 * sizeof *a * n * (steps - 1) / more);
    return 0;
}
