/* Each function is one site, which the first argument chooses. Flags change what its proof has relied on. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#ifndef N
#define N 120
#endif
#ifndef OFFSET
#define OFFSET 0
#endif
#ifndef STRIDE
#define STRIDE 1
#endif
#ifndef WIDTH
#define WIDTH 7
#endif
#ifndef TOTAL
#define TOTAL long
#endif
#ifndef LEVEL
#define LEVEL 0
#endif
#define LENGTH (N * 1000)
#define SLOT(i) ((i) * STRIDE)
enum { SIDE = N + 3 };

/* These are edited. */
static const int lag = 0;
typedef int count;
typedef char label[8];

void store_elsewhere(double *to, int i);

static double a[LENGTH + 1], left[SIDE][N], right[N][SIDE], product[SIDE][SIDE], rows[LENGTH + 1][8];
static long calls;

static void sized(void) {
    for (unsigned long i = 0; i < sizeof a / sizeof a[0]; i++)
        a[i] = sin(i);
}

static void multiplied(void) {
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            for (int k = 0; k < N; k++)
                product[i][j] += left[i][k] * right[k][j];
}

static void shifted(void) {
    for (int i = 1; i < LENGTH; i++)
        a[i] = sin(a[i - OFFSET]) + 1;
}

static void store(int i) { a[i * STRIDE] = sin(a[i * STRIDE] + i); }

static void in_callee(void) {
    for (int i = 0; i < LENGTH; i++)
        store(i);
}

static void in_macro(void) {
    for (int i = 0; i < LENGTH; i++)
        a[SLOT(i)] = sin(a[SLOT(i)] + i);
}

static void in_other_file(void) {
    for (int i = 0; i < LENGTH; i++)
        store_elsewhere(a, i);
}

static void traced(void) {
    for (int i = 0; i < LENGTH; i++) {
        a[i] = sin(i);
#ifdef TRACE
        calls = calls * 3 % 1001 + i;
#endif
    }
}

static double noted(int i) {
#if LEVEL > 1
    calls = calls * 3 % 1001 + i;
#endif
    return sin(i);
}

static void levelled(void) {
    for (int i = 0; i < LENGTH; i++)
        a[i] = noted(i);
}

static void asserted(void) {
    double limit = -2;
    for (int i = 0; i < LENGTH; i++) {
        a[i] = sin(i);
        assert(a[i] > limit);
    }
    a[0] = limit;
}

static void summed(void) {
    TOTAL total = 0;
    for (int i = 0; i < LENGTH; i++)
        total += (TOTAL)(1e3 * sin(i));
    a[0] = (double)total;
}

static void in_rows(void) {
    for (int i = 0; i < LENGTH; i++) {
        rows[i][0] = sin(i);
        ((double *)rows)[i * 8 + WIDTH] = cos(i);
    }
}

static void lagging(void) {
    for (int i = 1; i < LENGTH; i++)
        a[i] = sin(a[i - lag]) + 1;
}

static void labelled(void) {
    for (int i = 0; i < LENGTH / 8 - 1; i++)
        for (int k = 0; k < (int)sizeof(label); k++)
            a[i * 8 + k] = sin(a[i * 8 + k] + i);
}

static void scratched(count *scratch, int n) {
    for (int i = 0; i < LENGTH / 8; i++) {
        for (int k = 0; k < n; k++)
            scratch[k] = i + k;
        for (int k = 0; k < n; k++)
            rows[i][0] += sin(scratch[n - 1 - k]);
    }
}

static void with_scratch(void) {
    static count scratch[30];
    scratched(scratch, 30);
    a[0] = scratch[7];
}

static unsigned long digest(unsigned long sum, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        sum = sum * 31 + ((const unsigned char *)data)[i];
    return sum;
}

#define CHOICE(site) if (argc > 1 && strcmp(argv[1], #site) == 0) site()

int main(int argc, char **argv) {
    unsigned long sum = 1;
    for (int i = 0; i < SIDE * N; i++)
        left[i / N][i % N] = right[i % N][i / N] = (sum = sum * 7 % 1009) / 3.0;
    CHOICE(sized);
    CHOICE(multiplied);
    CHOICE(shifted);
    CHOICE(in_callee);
    CHOICE(in_macro);
    CHOICE(in_other_file);
    CHOICE(traced);
    CHOICE(levelled);
    CHOICE(asserted);
    CHOICE(summed);
    CHOICE(in_rows);
    CHOICE(lagging);
    CHOICE(labelled);
    CHOICE(with_scratch);
    sum = digest(digest(digest(0, a, sizeof a), product, sizeof product), rows, sizeof rows / 64);
    printf("%lx %ld\n", sum, calls);
    return 0;
}
