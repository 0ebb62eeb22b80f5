/* A thread's copy is made of all of a variable, and goes back whole. So a pointer must keep clear of
   all of it, and not only of the part that the loop names. */
#include "show.h"

#define N 200

static int work[4 + N], bins[4 + N], other[N], order[N];
static struct { int total, rest[N]; } tally;

static void past_the_scratch(int *out) {
    for (int i = 0; i < N; i++) { /* expect: guarded; writes lastprivate(work) */
        work[0] = i, work[1] = 2 * i;
        out[i] = work[i % 2] + 1;
    }
}

static void past_the_scratch_alone(int *restrict out) {
    for (int i = 0; i < N; i++) { /* expect: guarded */
        work[0] = i, work[1] = 2 * i;
        out[i] += work[i % 2];
    }
}

static void past_the_bins(int *out) {
    for (int i = 0; i < N; i++) { /* expect: guarded; writes reduction(+:bins) */
        for (int k = 0; k < 4; k++)
            bins[k] += i * k;
        out[i] = i;
    }
}

static void past_the_bins_indirectly(const int *in) {
    for (int i = 0; i < N; i++) /* expect: guarded */
        for (int k = 0; k < 4; k++)
            bins[k] += in[order[i]] * k;
}

static void never_added_to(int *out, int m) {
    for (int i = 0; i < N; i++) { /* expect: guarded */
        for (int k = 0; k < m; k++)
            tally.total += k;
        out[order[i]] = i + 1;
    }
}

int main(int argc, char **argv) {
    (void)argv;
    for (int i = 0; i < N; i++)
        order[i] = i * 7 % N;
    for (int apart = 0; apart < 2; apart++) {
        past_the_scratch(apart ? other : work + 4);
        past_the_scratch_alone(apart ? other : work + 4);
        past_the_bins(apart ? other : bins + 4);
        past_the_bins_indirectly(apart ? other : bins + 4);
        never_added_to(apart ? other : (int *)&tally, argc - 1);
        SHOW(work), SHOW(bins), SHOW(tally), SHOW(other);
    }
    return 0;
}
