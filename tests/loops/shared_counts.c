/* A reduction writes all of an array, so it must not take one in which the program's own threads may be counting. */
#include "show.h"
#include <pthread.h>
#include <stdlib.h>
#define N 3000
static int data[N], counts[16];

static void *count_upper_half(void *bins) {
    for (int i = 0; i < N; i++) /* expect: parallel; writes atomic */
        ((int *)bins)[8 + data[i] % 8]++;
    return NULL;
}

static void count_lower_half(int *bins) {
    for (int i = 0; i < N; i++) /* expect: parallel; writes atomic */
        bins[i % 8]++;
}

int main(void) {
    int own[8] = {0}, *bins = calloc(16, sizeof *bins);
    pthread_t others[2];
    for (int i = 0; i < N; i++) /* expect: parallel */
        data[i] = i * i % 101;
    pthread_create(&others[0], NULL, count_upper_half, counts);
    pthread_create(&others[1], NULL, count_upper_half, bins);
    for (int i = 0; i < N; i++) /* expect: parallel; writes atomic */
        counts[data[i] % 8]++;
    for (int i = 0; i < N; i++) /* expect: parallel; writes reduction(+:own) */
        own[data[i] % 8]++;
    count_lower_half(bins);
    pthread_join(others[0], NULL), pthread_join(others[1], NULL);
    SHOW(counts), SHOW(own);
    printf("%d %d\n", bins[1], bins[9]);
    free(bins);
}
