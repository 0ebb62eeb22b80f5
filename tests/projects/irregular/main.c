#include <stdio.h>

#define N 20000
void spread(int n, long *cells, const int *links);
static long cells[N];
static int links[N];

int main(int argc, char **argv) {
    (void)argv;
    for (int i = 1; i < N; i++)
        links[i] = (links[i - 1] * 31 + 7 + argc) % N;
    spread(N, cells, links);
    for (int i = 0; i < N; i++)
        cells[i] = cells[i] % 1000 + i;
    long hash = 0;
    for (int i = 0; i < N; i++)
        hash = (hash * 31 + cells[i]) % 1000003;
    printf("%ld\n", hash);
    return 0;
}
