/* Products of two square matrices, written as a textbook has them.
 * With -DBLAS the library does them instead, and -DSINGLE makes them `float`.
 * The elements are small whole numbers, so every order of the sums gives the same result.
 * Usage: product [side [products]] */
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#ifdef BLAS
#include <cblas.h>
#endif

#ifdef SINGLE
typedef float real;
#define GEMM cblas_sgemm
#else
typedef double real;
#define GEMM cblas_dgemm
#endif

static double now(void)
{
    struct timespec ts;
    clock_gettime(CLOCK_MONOTONIC, &ts);
    return ts.tv_sec + 1e-9 * ts.tv_nsec;
}

static void add_product(int n, const real *a, const real *b, real *c)
{
#ifdef BLAS
    GEMM(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 1, c, n);
#else
    for (int i = 0; i < n; i++)
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
#endif
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 1200;
    int products = argc > 2 ? atoi(argv[2]) : 10;
    if (n < 1 || n > 20000 || products < 1) {
        fprintf(stderr, "usage: product [side from 1 to 20000 [products >= 1]]\n");
        return 2;
    }
    real *a = malloc(sizeof(real) * n * n), *b = malloc(sizeof(real) * n * n), *c = malloc(sizeof(real) * n * n);
    if (!a || !b || !c) {
        fprintf(stderr, "out of memory\n");
        return 1;
    }
    for (int i = 0; i < n * n; i++) {
        a[i] = i % 7 - 3;
        b[i] = i % 11 - 5;
        c[i] = i % 3;
    }

    double start = now();
    for (int round = 0; round < products; round++)
        add_product(n, a, b, c);
    fprintf(stderr, "hot_seconds=%.6f\n", now() - start);

    unsigned long hash = 0;
    for (int i = 0; i < n * n; i++)
        hash = hash * 31 + (long)c[i];
    printf("hash=%lx\n", hash);
    free(a);
    free(b);
    free(c);
    return 0;
}
