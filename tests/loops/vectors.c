/* Hand-vectorized code: shuffles, blocks that are aligned by hand, and vectors that carry pointers. */
#include "show.h"
#include <stdint.h>
#include <stdlib.h>
#define N 60

static int out[N];

#ifdef __SSE2__
#include <emmintrin.h>

#define TURN(v) v = _mm_shuffle_epi32(v, _MM_SHUFFLE(0, 3, 2, 1)); v = _mm_add_epi32(v, _mm_srli_si128(v, 4))

static int turned(int seed, __m128i *row) {
    __m128i v = _mm_set_epi32(seed, 3, 2 * seed, 1);
    TURN(v);
    _mm_store_si128(row, v);
    return _mm_extract_epi16(_mm_load_si128(row), 2);
}

static void copy_two(int **to, int *const *from) {
    _mm_storeu_si128((__m128i *)to, _mm_shuffle_epi32(_mm_loadu_si128((const __m128i *)from), 0x4e));
}

static void copy_doubles(double *to, const double *from) { _mm_storeu_pd(to, _mm_loadu_pd(from)); }
#else
#include <string.h>
static void copy_doubles(double *to, const double *from) { memcpy(to, from, 2 * sizeof *to); }
static int turned(int seed, void *row) { return *(int *)row = seed; }
static void copy_two(int **to, int *const *from) { to[0] = from[1], to[1] = from[0]; }
#endif

static int in_own_block(int seed) {
    char *block = malloc(32);
    seed = turned(seed, (void *)(((uintptr_t)block + 15) & ~(uintptr_t)15));
    free(block);
    return seed;
}

static void fill(int *row, int count, int seed) {
    for (int at = 0; at < count; at++)
        row[at] = seed + at;
}

/* Its jump has it summarised. The summary has only the rows that this function gives to `fill`. */
static int large(const int *table, int seed) {
    int own[4];
again:
    fill(own, 4, seed);
    if (seed++ % 3)
        goto again;
    return own[2] + table[1];
}

static int large_and_shared(int *table, int seed) {
again:
    fill(table + 1, 2, seed + table[2]);
    if (seed++ % 3)
        goto again;
    return table[1];
}

static int elsewhere[4];

static int redirected(int *row, int seed, int lengths[(row = elsewhere, 1)]) {
again:
    row[0] = row[0] / 2 + seed + lengths[0];
    if (seed++ % 3)
        goto again;
    return row[0];
}

int main(void) {
    static _Alignas(16) char shared[64];
    for (int i = 0; i < N; i++) /* expect: parallel */
        out[i] += in_own_block(i);
    for (int i = 0; i < N; i++) /* expect: speculative */
        out[i] += shared[12], turned(i, (void *)(((uintptr_t)shared + 15) >> 4 << 4));
    SHOW(out);

    int total = 0, spare = 0, *from[2] = {&spare, &total}, *to[2] = {&spare, &spare};
    copy_two(to, from);
    for (int i = 0; i < N; i++) /* expect: speculative */
        out[i] += total, *to[out[i] & 1] = i;
    SHOW(out);

    int count = 0, *source[2] = {&count, &count}, *copy[2] = {&spare, &spare};
    copy_doubles((double *)copy, (const double *)source);
    for (int i = 0; i < N; i++) /* expect: speculative */
        out[i] += count, *copy[out[i] & 1] = i;

    for (int i = 0; i < N; i++) { /* expect: speculative */
        int own[1] = {0};
        out[i] += redirected(own, i, own);
    }

    int table[4];
    fill(table, 4, 7);
    for (int i = 0; i < N; i++) /* expect: parallel */
        out[i] += large(table, i);
    for (int i = 0; i < N; i++) /* expect: speculative */
        out[i] += large_and_shared(table, i);
    SHOW(out);
    return 0;
}
