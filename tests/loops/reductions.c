/* Sums and their kin: in variables, members, arrays, and behind pointers. */
#include "show.h"
#include <complex.h>
#include <stdlib.h>
#define N 3000
static int data[N], wide[1 << 16], calls;
struct totals {
    long sum;
    int limit, odd;
    int bins[8];
};

static int counted(int x) {
    calls++;
    return x % 5;
}

static void add_to(long *total, int x) { *total += x; }

static void scalars(void) {
    long sum = 3, difference = 9, through_pointer = 1;
    double exact = 0.5;
    double complex turn = 1;
    int truncated = 0, never = 5;
    unsigned mixed = 1;
    for (int i = 0; i < N; i++) { /* expect: parallel; writes reduction(+:sum */
        sum = data[i] + sum - 2;
        difference -= data[i];
        add_to(&through_pointer, data[i]);
    }
    for (int i = 0; i < N; i++) { /* expect: parallel; reassociates */
        exact += data[i];
        turn += data[i] * I;
    }
    for (int i = 0; i < N; i++) /* expect: sequential; says flow dependence on `difference` */
        difference = data[i] - difference;
    for (int i = 0; i < N; i++) /* expect: sequential */
        truncated += data[i] * 0.3;
    for (int i = 0; i < N; i++) { /* expect: sequential */
        mixed += data[i];
        mixed *= 3;
    }
    for (int i = 0; i < N; i++) /* expect: parallel */
        if (data[i] > 5000)
            never = never && data[i];
    for (int i = 0; i < N; i++) /* expect: parallel; writes threadprivate(calls) */
        sum += counted(data[i]);
    printf("%ld %ld %ld %g %g %d %u %d %d\n", sum, difference, through_pointer, exact, cimag(turn), truncated, mixed, never, calls);
    /* Compilers differ on whether `calls` is read before the call, so it is not printed. */
    for (int i = 0; i < N; i++) /* expect: sequential */
        calls = calls + counted(data[i]) % 2;
}

static int all_valid(int *const *items, int n) {
    int valid = 1;
    for (int i = 0; i < n; i++) /* expect: sequential */
        valid = valid && items[i] && *items[i + 1] >= 0;
    return valid;
}

static void members(struct totals *totals, struct totals *optional) {
    for (int i = 0; i < N; i++) { /* expect: parallel */
        totals->sum += data[i];
        if (data[i] > totals->limit)
            totals->odd ^= 1;
    }
    for (int i = 0; i < N; i++) /* expect: parallel; writes omp atomic */
        totals->bins[data[i] & 7]++;
    for (int i = 0; i < N; i++) /* expect: sequential */
        totals->sum += data[i] + totals->sum % 3;
    for (int i = 0; i < N; i++) /* expect: parallel */
        if (data[i] < 0)
            optional->sum++;
}

static void histograms(int *bins, int count) {
    int small[4][5] = {{1}};
    for (int i = 0; i < N; i++) /* expect: parallel; writes reduction(+:small) */
        small[i % 4][data[i] % 5] += 2;
    for (int i = 0; i < N; i++) /* expect: parallel; writes bfca_reserve(sizeof(wide)) */
        wide[data[i] * 61]++;
    for (int i = 0; i < N; i++) /* expect: parallel; writes bfca_slice */
        bins[data[i] % count] += i;
    SHOW(small), SHOW(wide);
    show_bytes("bins", bins, count * sizeof *bins);
}

int main(void) {
    struct totals totals = {1, 500, 0, {0}}, other = totals;
    int *bins = calloc(13, sizeof *bins), *items[2] = {0, 0};
    for (int i = 0; i < N; i++)
        data[i] = i * 7919 % 1009;
    scalars();
    printf("%d\n", all_valid(items, 2));
    members(&totals, data[1] < 0 ? &other : 0);
    histograms(bins, 13);
    SHOW(totals.sum), SHOW(totals.odd), SHOW(totals.bins);
    free(bins);
    return 0;
}
