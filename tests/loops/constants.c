/* gcc replaces a constant pointer by its initializer before it applies OpenMP's clauses. */
#include "show.h"
#include <stdint.h>
#define N 200
static double a[N], b[N], grid[N][4];
static int t, total, k, plain, *kept[N], same[N];
static int *const to_t = &t, *const to_total = &total, *const to_k = &k;
static const uintptr_t as_number = (uintptr_t)&t;

static void count_those_at(const int *place) {
    for (int i = 0; i < N; i++) /* expect: parallel */
        same[i] = kept[i] == place;
    SHOW(same);
}

int main(void) {
    double *const first = a, *const second = b, *const row = grid[1], *const again = first;
    const double value = grid[1][1];
    for (int i = 0; i < N; i++) /* expect: parallel */
        first[i] = i;
    for (int i = 0; i < N; i++) /* expect: parallel */
        second[i] = again[i] + row[i % 4];
    SHOW(a), SHOW(b);
    {
        int a = 3;
        for (int i = 0; i < N; i++) /* expect: parallel */
            first[i] += a;
    }
    SHOW(a);
    for (int i = 0; i < N; i++) { /* expect: parallel; writes default(none) */
        plain = i;
        b[i] = plain + value;
    }
    for (int i = 0; i < N; i++) { /* expect: speculative */
        t = i * 2;
        a[i] = t;
        kept[i] = to_t;
    }
    count_those_at(&t);
    for (int i = 0; i < N; i++) { /* expect: speculative */
        t = i * 3;
        b[i] = t;
        kept[i] = (int *)as_number;
    }
    count_those_at(&t);
    for (int i = 0; i < N; i++) { /* expect: sequential */
        total += i;
        kept[i] = to_total;
    }
    count_those_at(&total);
    for (k = 0; k < N; k++) /* expect: sequential */
        kept[k] = to_k;
    count_those_at(&k);
    SHOW(a), SHOW(b), SHOW(total);
    return 0;
}
