/* Minima and maxima, however they are spelled, with ties, signed zeros and NaNs. */
#include "show.h"
#include <math.h>
#define N 2000
#define MAX(a, b) ((a) > (b) ? (a) : (b))
static double x[N], per_class[6];
static int key[N], marks[N];
struct best {
    double value;
    int where;
};

static int smaller(int a, int b) {
    if (a < b)
        return a;
    return b;
}

static void floats(struct best *best) {
    double low = 5, high = -1, forgetful = -1, library = -1, last = 1e9;
    int where = -1;
    for (int i = 0; i < N; i++) { /* expect: parallel */
        if (x[i] < low)
            low = x[i];
        high = MAX(x[i], high);
        forgetful = MAX(forgetful, x[i]);
        library = fmax(library, x[i] + 1);
    }
    for (int i = 0; i < N; i++) /* expect: parallel */
        if (key[i] % 2 && last >= x[i])
            last = x[i], where = i;
    for (int i = 0; i < N; i++) /* expect: parallel */
        if (x[i] > best->value) {
            best->where = i;
            best->value = x[i];
        }
    for (int i = 0; i < N; i++) /* expect: parallel */
        if (x[i] > per_class[key[i] % 6])
            per_class[key[i] % 6] = x[i];
    printf("%g %g %g %g %g %d %g %d\n", low, high, forgetful, library, last, where, best->value, best->where);
    SHOW(per_class);
}

static void integers(void) {
    int low = 900, high = 3, second = 0, where = 0, records = 0;
    signed char narrow = 0;
    for (int i = 0; i < N; i++) /* expect: parallel; writes reduction(min:low) */
        low = smaller(key[i], low);
    for (int i = 0; i < N; i++) { /* expect: parallel */
        if (key[i] <= high)
            continue;
        high = key[i];
        where = i;
    }
    printf("%d %d %d\n", low, high, where);
    high = 0;
    for (int i = 0; i < N; i++) /* expect: speculative */
        if (key[i] > high) {
            second = high;
            high = key[i];
        }
    low = 900;
    for (int i = 0; i < N; i++) /* expect: speculative */
        if (key[i] < low) {
            low = key[i];
            records++;
        }
    low = 900;
    for (int i = 0; i < N; i++) { /* expect: speculative */
        int is_record = 0;
        if (key[i] < low) {
            low = key[i];
            is_record = 1;
        }
        marks[i] = is_record;
    }
    for (int i = 0; i < N; i++) /* expect: speculative */
        if (key[i] > narrow)
            narrow = key[i];
    printf("%d %d %d %d\n", second, records, narrow, low);
    SHOW(marks);
}

int main(void) {
    for (int round = 0; round < 3; round++) {
        struct best best = {-1, -1};
        for (int i = 0; i < N; i++) {
            key[i] = (i * 53 + 400) % 701;
            x[i] = round == 0 ? key[i] % 40 : round == 1 ? (i % 300 == 7 ? NAN : (N - i) % 1700) : i < 900 ? -0.0 : 0.0;
        }
        floats(&best);
    }
    integers();
    return 0;
}
