#include <stdio.h>
static unsigned cells[4000];

static unsigned mix(unsigned x, int rounds) {
    for (int k = 0; k < rounds; k++)
        x = (x ^ x >> 13) * 2654435761u + k;
    return x;
}

void relax(int n) {
    for (int i = 0; i < n; i++) /* large */
        cells[i] = mix(cells[i] + i, 400);
}

void scale(int n) {
    for (int i = 0; i < n; i++) /* small */
        cells[i] += mix(cells[i], 80);
}

void shift(int n) {
    for (int i = 0; i < n; i++) /* tiny */
        cells[i] += mix(cells[i], 12);
}

int main(int argc, char **argv) {
    for (int step = 0; step < 50; step++) {
        relax(1000 * argc);
        scale(1000 * argc);
        shift(1000 * argc);
    }
    printf("%u\n", cells[999]);
    return 0;
}
