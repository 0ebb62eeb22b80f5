#include <math.h>
#include <stdio.h>
static double a[600][600], b[600][600];

int main(void) {
    for (int i = 1; i < 600; i++) /* first */
        for (int j = 1; j < 600; j++)
            a[i][j] = sqrt(a[i - 1][j] + a[i][j - 1] + j);
    printf("%d\n", 12345);
    for (int i = 1; i < 600; i++) /* second */
        for (int j = 1; j < 600; j++)
            b[i][j] = sqrt(b[i - 1][j] + b[i][j - 1] + a[i][j]);
    printf("%.17g %.17g\n", a[599][599], b[599][599]);
    return 0;
}
