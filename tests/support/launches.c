/* A sum, a narrow nest, and a time loop whose kernels update their data. The argument is the length of the sum. */
#include <stdio.h>
#include <stdlib.h>

#define N 60
static double x[N * N][3], a[N][N], b[N][N];

static void step(double (*to)[N], double (*from)[N]) {
    for (int i = 1; i < N - 1; i++)
        for (int j = 1; j < N - 1; j++)
            to[i][j] += 0.25 * (from[i - 1][j] + from[i + 1][j] + from[i][j - 1]) + 1;
}

int main(int count, char **words) {
    long n = atol(words[count - 1]), sum = 0;
    int *numbers = calloc(n, sizeof *numbers);
    numbers[n / 2] = 3, numbers[n - 1] = 4;
    for (long i = 0; i < n; i++)
        sum += numbers[i] * i;
    for (int i = 0; i < N * N; i++)
        for (int d = 0; d < 3; d++)
            x[i][d] += i + d;
    for (int t = 0; t < 5; t++)
        step(b, a), step(a, b);
    double all = 0;
    for (int i = 0; i < N * N; i++)
        all += a[i / N][i % N] + b[i / N][i % N] * i + x[i][i % 3];
    printf("%ld %a\n", sum, all);
}
