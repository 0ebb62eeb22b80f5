/* Nests in which a compiler fuses some multiply-adds and not others. The argument is the size. */
#include <stdio.h>
#include <stdlib.h>

static float f[300][300];
static double a[300][300], b[300][300], r[300];

static void triangle(int n)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++) {
            float s = f[i][j];
            for (int k = 0; k < j; k++)
                s -= f[i][k] * f[j][k];
            f[i][j] = s / 8;
        }
}

static void project(int n)
{
    for (int k = 0; k < n; k++)
        for (int j = 0; j < n; j++) {
            r[j] = 0;
            for (int i = 0; i < n; i++)
                r[j] += b[i][k] * a[i][j];
            for (int i = 0; i < n; i++)
                a[i][j] = a[i][j] - 0.01 * (b[i][k] - r[j]);
        }
}

int main(int argc, char **argv)
{
    int n = atoi(argv[argc - 1]);
    unsigned long sum = 0;
    for (int at = 0; at < 300 * 300; at++)
        f[at / 300][at % 300] = a[at / 300][at % 300] = 1.0 / (1 + at % 17), b[at / 300][at % 300] = 0.1 / (1 + at % 13);
    for (int times = 0; times < 8; times++)
        triangle(n);
    project(n);
    for (size_t at = 0; at < sizeof f; at++)
        sum = (sum * 31 + ((unsigned char *)f)[at]) * 31 + ((unsigned char *)a)[2 * at];
    printf("%lx\n", sum);
    return 0;
}
