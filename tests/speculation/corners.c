/* Where a clone could differ from the code that it was made from. */
#define _GNU_SOURCE
#include "show.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#define N 1500
static long cells[N], quotients[N];
static unsigned seed = 1;

static unsigned mix(unsigned x) {
    for (int k = 0; k < 6; k++)
        x = x * 1103515245u + 12345;
    return x >> 8;
}

static unsigned draw(void) { return seed = mix(seed); }
static long dive(long depth) { return depth ? (dive(depth - 1) ^ cells[depth % N]) + 1 : 0; }
static const char *own_name(void) { return __func__; }

static long weight(unsigned x) {
    typedef long Weight;
    static const long table[] = { 3, 1, 4, 1 };
    return (Weight)table[x % 4];
}

#define NEXT __COUNTER__
#define HERE __LINE__
static long numbered(unsigned x) { return x % 2 ? NEXT + HERE : 7 * NEXT; }

static void scopes(void) {
    enum { STEP = 1 };
    struct { long sum; } total = { 0 };
    struct fixed { const int base; long count; } fixed = { 5, 0 };
    long t = 0, s = 0, scale = 3;
    {
        enum { STEP = 2 };
        for (int i = 0; i < N; i++, s += t) { /* speculate: keeps */
            t = mix(i) % 7;
            long t = weight(mix(i + STEP)) * scale;
            total.sum += t;
            if (i % 100 == 0)
                fixed.count = fixed.count * 3 + fixed.base;
        }
    }
    printf("%ld %ld %ld\n", s, total.sum, fixed.count);
}
#define scale 7

int main(void) {
    scopes();
    for (int i = 0; i < N; i++) { /* speculate: keeps */
        struct { unsigned low : 3; } bits = { 1 + mix(i) % 6 };
        quotients[i] = -100 * i;
        quotients[i - mix(i) % 2 * (i > 0)] /= bits.low++;
    }
    for (int i = 0; i < N; i++) /* speculate: keeps */
        if (mix(i) % 9 == 0)
            seed = i, cells[draw() % N] = draw();
    for (int i = 0; i < 40; i++) /* speculate: read-mostly */
        if (dive(i % 8 ? 10 : 30000) % 16 == 0)
            cells[i]++;

    int *error = &errno, errors = 0;
    for (int i = 0; i < N; i++) { /* speculate: keeps */
        double root = sqrt(mix(i) % 50 - 1.0);
        if (root != root || i % 70 == 0)
            errors += *error == EDOM, *error = 0;
    }
    const char *name = own_name();
    for (int i = 0; i < N; i++) /* speculate: keeps */
        cells[mix(i) % N] = i % 50 ? 1 : 2 + (own_name() == name);

    for (int i = 0; i < N; i++) /* speculate: keeps */
        cells[mix(i) % N] = numbered(mix(i));

#define STRIDE 2
    for (long i = 0; i < N; i += STRIDE) /* speculate: keeps */
        quotients[N - 1 - i] += cells[mix(i) % N] + quotients[mix(i) % N] % 2;

    char *text;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    for (int i = 0; i < N; i++) { /* speculate: keeps; squashes */
        quotients[i] += mix(size);
        if (i % 60 == 0)
            fputc('.', stream), fflush(stream);
    }
    SHOW(cells), SHOW(quotients), SHOW(errors);
    return 0;
}
