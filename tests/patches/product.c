/* Copyright and licence. */

#include <stdio.h>
#include <stdlib.h>

void fill(int n, double *a)
{
    for (int i = 0; i < n * n; i++) /* cold */
        a[i] = i % 7;
}

static void multiply(int n, double *c, const double *a, const double *b)
{
    for (int i = 0; i < n; i++) /* hot */
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 200;
    double *a = calloc(n * n, sizeof *a), *c = calloc(n * n, sizeof *c);
    fill(n, a);
    multiply(n, c, a, a);
    printf("%g %g\n", c[1], c[n * n - 2]);
    return 0;
}
