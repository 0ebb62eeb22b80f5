/* Multiply-adds in the shapes that compilers fuse in their own ways. The argument is the size. */
#include <stdio.h>
#include <stdlib.h>

static void scalar_sum(int n, const double *a, const double *b, double *c)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double s = 0;
            for (int k = 0; k < n; k++)
                s += a[i * n + k] * b[k * n + j];
            c[i * n + j] = s;
        }
}

static void no_product(int n, const double *b, double *c)
{
    for (int j = 0; j < n; j++)
        for (int i = 1; i < n; i++)
            c[i * n + j] = 0.3 * (c[(i - 1) * n + j] + b[i * n + j]);
}

static unsigned long hash(int n, const double *c)
{
    unsigned long sum = 0;
    for (long at = 0; at < 8L * n * n; at++)
        sum = sum * 31 + ((const unsigned char *)c)[at];
    return sum;
}

int main(int argc, char **argv)
{
#ifdef SIZE
    int n = SIZE;
#else
    int n = atoi(argv[argc - 1]);
#endif
    double *a = malloc(8L * n * n), *b = malloc(8L * n * n), *c = malloc(8L * n * n);
    for (int at = 0; at < n * n; at++)
        a[at] = 1.0 / (1 + at % 17), b[at] = 1.0 / (1 + at % 13);
    scalar_sum(n, a, b, c);
    printf("%lx\n", hash(n, c));
    no_product(n, b, c);
    printf("%lx\n", hash(n, c));
    return 0;
}
