/* Gauss-Seidel sweeps over a grid, in place: each cell needs the new values above it and to its left.
 * Usage: seidel [side] [sweeps] */
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void)
{
    struct timespec ts;
    clock_gettime(CLOCK_MONOTONIC, &ts);
    return ts.tv_sec + 1e-9 * ts.tv_nsec;
}

static void relax(int n, int sweeps, double u[n][n])
{
    for (int sweep = 0; sweep < sweeps; sweep++)
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                u[i][j] = (u[i - 1][j] + u[i][j - 1] + u[i][j] + u[i][j + 1] + u[i + 1][j]) / 5;
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 2000, sweeps = argc > 2 ? atoi(argv[2]) : 50;
    if (n < 1 || n > 40000 || sweeps < 0) {
        fprintf(stderr, "usage: seidel [side from 1 to 40000] [sweeps]\n");
        return 2;
    }
    double (*u)[n] = malloc(n * sizeof *u);
    if (!u) {
        fprintf(stderr, "out of memory\n");
        return 1;
    }
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            u[i][j] = 1 + (i * 31 + j * 17) % 101;

    double start = now();
    relax(n, sweeps, u);
    fprintf(stderr, "hot_seconds=%.6f\n", now() - start);

    unsigned long long hash = 0, bits;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            memcpy(&bits, &u[i][j], sizeof bits);
            hash = hash * 31 + bits;
        }
    printf("hash=%llx\n", hash);
    free(u);
    return 0;
}
