/* Each function has one site, and something near it that a later edit can break. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define N 100000
#define SIDE 120
#define PLACE(i) (i)

static double a[N + 1], b[N + 1], grid[SIDE * 10][SIDE * 10], seen;
static const int step = 1;

static void smooth(int n, const double *in, double *out) {
    for (int i = 1; i < n - 1; i++)
        out[i] = sqrt(in[i - 1] * in[i + 1]);
}

static void scale(int n, double *to, const double *from) {
    for (int i = 0; i < n; i++)
        to[i] = sin(from[i]);
}

static double weight(int i) { return sin(i); }

static void weigh(void) {
    for (int i = 0; i < N; i++)
        a[i] = weight(i);
}

static double square(void) {
    double t = 0;
    for (int i = 0; i < N; i++) {
        t = cos(i);
        b[i] = t * t;
    }
    return 0;
}

static long count(void) {
    long hits = 0;
    for (int i = 0; i < N; i++)
        hits += sin(a[i]) > 0;
    return hits;
}

static void place(void) {
    for (int i = 0; i < N; i++)
        a[PLACE(i)] += exp(b[i]);
}

static void stride(void) {
    for (int i = 0; i < N; i++)
        b[i * step] += tan(i);
}

static void twice(void) {
    for (int i = 0; i < N; i++)
        a[i] = log(i + 1);
    for (int i = 0; i < N; i++)
        b[i] = log(i + 2);
}

static void multiply(double (*c)[SIDE], double (*x)[SIDE], double (*y)[SIDE]) {
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            for (int k = 0; k < SIDE; k++)
                c[i][j] += x[i][k] * y[k][j];
}

static void sweep(void) {
    for (int i = 1; i < SIDE * 10; i++)
        for (int j = 1; j < SIDE * 10; j++)
            grid[i][j] = sin(grid[i - 1][j] + grid[i][j - 1]);
}

int main(int argc, char **argv) {
    static double c[SIDE][SIDE], x[SIDE][SIDE], y[SIDE][SIDE];
    int n = argc > 1 ? atoi(argv[1]) : N;
    smooth(n, a, b);
    scale(n, a, argc > 2 ? a + 1 : b);
    weigh();
    place();
    stride();
    twice();
    multiply(c, x, y);
    sweep();
    printf("%g %ld %g %g %g\n", square(), count(), c[1][1], grid[9][9], seen);
    return 0;
}
