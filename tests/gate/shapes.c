/* Usage: shapes product|sweep|stencil N M P */
#include <stdio.h>
#include <stdlib.h>

static void product(int n, int m, int p, const double *a, const double *b, double *c)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < p; j++)
            for (int k = 0; k < m; k++)
                c[i * p + j] += a[i * m + k] * b[k * p + j];
}

static void sweep(int n, int m, double (*a)[m])
{
    for (int i = 1; i < n; i++)
        for (int j = 1; j < m; j++)
            a[i][j] = (a[i - 1][j] + a[i][j - 1]) / 2;
}

static void stencil(int n, int m, int steps, double (*a)[m])
{
    for (int step = 0; step < steps; step++)
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < m - 1; j++)
                a[i][j] = (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]) / 4;
}

int main(int argc, char **argv)
{
    enum { CELLS = 400000 };
    static double a[CELLS], b[CELLS], c[CELLS];
    int n = atoi(argv[2]), m = atoi(argv[3]), p = atoi(argv[4]);
    double x = 1;
    for (int i = 0; i < CELLS; i++)
        a[i] = b[i] = x = x * 0.9 + i % 5;
    if (argv[1][0] == 'p')
        product(n, m, p, a, b, c);
    else if (argv[1][1] == 'w')
        sweep(n, m, (void *)a);
    else
        stencil(n, m, p, (void *)a);
    for (int i = 0; i < CELLS; i++)
        x = x * 0.999999 + a[i] + c[i];
    printf("%a\n", x);
    return argc != 5;
}
