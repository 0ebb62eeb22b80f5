/* Prime sieves, as they are commonly written. Here no pointer to `char` or `bool` leaves its array's start. */
#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N 100000

static bool crossed[N + 1] = {false};

static void with_global(void) {
    int count = 0, last = 0;
    for (int i = 2; i <= N; i++) {
        if (crossed[i]) continue;
        count++, last = i;
        for (long j = (long)i * i; j <= N; j += i) crossed[j] = true;
    }
    printf("%d primes up to %d, the last is %d (%.2f%%)\n", count, N, last, 100.0 * count / N);
}

static void mark(char flags[], size_t n) {
    memset(flags, 1, n + 1);
    flags[0] = flags[1] = 0;
    for (size_t p = 2; p <= (size_t)sqrt((double)n); ++p)
        if (flags[p])
            for (size_t k = p * p; k <= n; k += p) flags[k] = 0;
}

static int *primes_to(int n, int *count) {
    char *flags = malloc(n + 1);
    int *primes = NULL, room = 0;
    if (!flags) {
        perror("malloc");
        exit(EXIT_FAILURE);
    }
    mark(flags, n);
    *count = 0;
    for (int i = 0; i <= n; i++) {
        if (!flags[i]) continue;
        if (*count == room) primes = realloc(primes, (room = 2 * room + 4) * sizeof *primes);
        primes[(*count)++] = i;
    }
    free(flags);
    return primes;
}

static uint64_t with_bits(unsigned n) {
    uint32_t *bits = calloc(n / 32 + 1, sizeof(uint32_t));
    uint64_t digest = 14695981039346656037ULL;
    assert(bits != NULL);
    for (unsigned i = 2; i < n; i++) {
        if (bits[i >> 5] >> (i & 31) & 1) continue;
        digest = (digest ^ i) * 1099511628211ULL;
        for (uint64_t j = (uint64_t)i * i; j < n; j += i) bits[j / 32] |= 1u << j % 32;
    }
    free(bits);
    return digest;
}

int main(int argc, char *argv[]) {
    int n = argc > 1 ? atoi(argv[1]) : 30, count, columns;
    if (n < 2 || scanf("%d", &columns) != 1) {
        fprintf(stderr, "usage: %s LIMIT\n", argv[0]);
        return 2;
    }
    with_global();
    int *primes = primes_to(n, &count);
    for (int i = 0; i < count; i++) printf("%5d%c", primes[i], (i + 1) % columns ? ' ' : '\n');
    bool twin[n + 3];
    memset(twin, false, sizeof twin);
    for (int i = 1; i < count; i++) twin[primes[i]] |= primes[i] - primes[i - 1] == 2;
    printf("\n%d %s %" PRIu64 "\n", twin[7], twin[11] ? "twin" : "single", with_bits(n));
    free(primes);
    printf("no end of line");
    return count % 7;
}
