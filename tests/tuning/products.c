#include <stdio.h>
#define N 200
static double a[N][N], b[N][N], c[N][N];

int main(void) {
    for (int i = 1; i < N; i++)
        a[i][i] = a[i - 1][i - 1] / 2 + i % 5;
    for (int i = 0; i < N; i++) /* first */
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                b[i][j] += a[i][k] * a[k][j];
    printf("%d\n", 12345);
    for (int i = 0; i < N; i++) /* second */
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                c[i][j] += b[i][k] * a[k][j];
    printf("%.17g %.17g\n", b[9][9], c[N - 1][N - 1]);
    return 0;
}
