#include <stdio.h>
#define N 20000
static unsigned a[N], b[N], c[N], to[N];

static unsigned mix(unsigned x) {
    for (int k = 0; k < 400; k++)
        x = (x ^ x >> 13) * 2654435761u + k;
    return x;
}

int main(void) {
    for (int i = 1; i < N; i++)
        to[i] = (to[i - 1] + 7) % N;
    for (int i = 0; i < N; i++) /* good */
        a[to[i]] = mix(a[to[i]] + i);
    for (int i = 0; i < N; i++) /* beaten */
        b[to[i]] = mix(b[to[i]] + i);
    for (int i = 0; i < N; i++) /* unbeaten */
        c[to[i]] = mix(c[to[i]] + i);
    printf("%u %u %u\n", a[7], b[8], c[9]);
    return 0;
}
