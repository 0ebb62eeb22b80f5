#include <stdio.h>
#define ROWS 60
#define N 600
static unsigned a[ROWS * N];

static unsigned mix(unsigned x) {
    for (int k = 0; k < 400; k++)
        x = (x ^ x >> 13) * 2654435761u + k;
    return x;
}

int main(void) {
    for (int i = 0; i < ROWS; i++) /* outer */
        for (int j = 0; j < N; j++) /* inner */
            a[i * N + j] = mix(j + a[mix(i + a[i * N + j]) % (ROWS * N)]);
    printf("%u\n", a[ROWS * N - 1]);
    return 0;
}
