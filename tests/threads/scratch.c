/* The callee's array becomes thread-private, and glibc takes that out of each thread's stack. */
#include <stdio.h>
static double work[1200000], out[8];

static double sum(int seed) {
    double local[4000], total = 0;
    int j;
    for (j = 0; j < 4000; j++) local[j] = j ^ seed;
    for (j = 0; j < 1200000; j++) work[j] = local[j % 4000];
    for (j = 0; j < 1200000; j++) total += work[1199999 - j];
    return total;
}

int main(void) {
    int i;
    for (i = 0; i < 8; i++) out[i] = sum(i); /* parallel */
    printf("%g %g\n", out[1], out[7]);
    return 0;
}
