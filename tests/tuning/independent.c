#include <math.h>
#include <stdio.h>
static double a[20000], b[200][200];

static double work(double x) {
    for (int k = 0; k < 50; k++)
        x = sqrt(x + 3);
    return x;
}

int main(void) {
    for (int i = 0; i < 20000; i++) /* row */
        a[i] = i + work(i);
    printf("%d\n", 12345);
    for (int i = 0; i < 200; i++) /* outer */
        for (int j = 0; j < 200; j++) /* inner */
            b[i][j] = i + work(a[j]);
    printf("%.17g %.17g\n", a[777], b[199][7]);
    return 0;
}
