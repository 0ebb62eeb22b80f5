#include <math.h>
#include <stdio.h>
static double a[20011], b[20011], c[20011];

static double work(double x) {
    for (int k = 0; k < 50; k++)
        x = sqrt(x + 3);
    return x;
}

int main(void) {
    int n = 20011;
#pragma bfca independent
    for (int i = 0; i < n; i++) /* winner */
        a[i * 7L % n] = i + work(i);
    printf("%.17g\n", a[777]);
#pragma bfca independent
    for (int i = 0; i < n; i++) /* loser */
        b[i * 5L % n] = i + work(a[i]);
    printf("%.17g\n", b[777]);
#pragma bfca independent
    for (int i = 0; i < n; i++) { /* warns */
        c[i * 3L % n] = i + work(b[i]);
        if (i % 9000 == 8999)
            fprintf(stderr, "at %d\n", i);
    }
    printf("%.17g\n", c[777]);
    return 0;
}
