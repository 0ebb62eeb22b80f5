#include <stdio.h>
#define N 20000
static unsigned a[N], b[N];

static unsigned mix(unsigned x) {
    for (int k = 0; k < 200; k++)
        x = (x ^ x >> 13) * 2654435761u + k;
    return x;
}

int main(void) {
    for (int i = 0; i < N; i++) /* nest */
        a[i] = mix(mix(i));
    for (int i = 0; i < N; i++) /* chain */
        b[i] = mix(a[i] + b[mix(i + b[i]) % N]);
    printf("%u %u\n", a[N - 1], b[N - 1]);
    return 0;
}
