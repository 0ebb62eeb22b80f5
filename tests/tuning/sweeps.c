#include <stdio.h>
static unsigned cells[60000];

static unsigned mix(unsigned x) {
    for (int k = 0; k < 400; k++)
        x = (x ^ x >> 13) * 2654435761u + k;
    return x;
}

void sweep(unsigned *to, const unsigned *from, int n) {
    for (int i = 0; i < n; i++) /* first */
        to[i] = mix(from[i]);
    for (int i = 0; i < n; i++) /* second */
        to[i] += mix(from[i] + 1);
    for (int i = 0; i < n; i++) /* third */
        to[i] ^= mix(from[i] + i);
}

int main(int argc, char **argv) {
    sweep(cells + 30000 * argc, cells, 20000);
    printf("%u\n", cells[49999]);
    return 0;
}
