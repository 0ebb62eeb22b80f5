/* Where a thread's copy could be told from the original. A copy goes back whole, so a pointer must keep
   clear of all of the variable, and not only of the part that the loop names. */
#include "show.h"
#include <string.h>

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

static void with_a_tail(void) {
    static struct { int count, items[]; } list = {0, {1, 2, 3, 4}};
    for (int i = 0; i < N; i++) { /* expect: parallel */
        list.count = i;
        other[i] = list.count + list.items[i % 4];
    }
    SHOW(other);
    for (int i = 0; i < N; i++) { /* expect: sequential */
        for (int k = 0; k < 4; k++)
            list.items[k] = i + k;
        other[i] = list.items[i % 4];
    }
    SHOW(other), SHOW(list.items[3]);
}

/* A copy is at another address, which these would show. */
static void addresses_in_disguise(void) {
    int own[2], *last = 0;
    long number = 0;
    struct many { int *pointers[9]; } kept = {{0}};
    for (int i = 0; i < N; i++) { /* expect: sequential */
        int *pointer = own;
        own[0] = own[1] = i, other[i] = own[i % 2];
        memcpy(&last, &pointer, sizeof last);
    }
    for (int i = 0; i < N; i++) { /* expect: sequential */
        union { int *pointer; long number; } both;
        own[0] = own[1] = i, other[i] += own[i % 2];
        both.pointer = own, number = both.number;
    }
    for (int i = 0; i < N; i++) { /* expect: sequential */
        int *pointer = own;
        own[0] = own[1] = i, other[i] += own[i % 2];
        order[i] = ((unsigned char *)&pointer)[1];
    }
    for (int i = 0; i < N; i++) { /* expect: sequential */
        struct many all = {{0}};
        own[0] = own[1] = i, other[i] += own[i % 2];
        all.pointers[8] = own, kept = all;
    }
    printf("%d %d %d %d\n", last == own, number == (long)own, order[0] == order[N - 1], kept.pointers[8] == own);
}

static _Thread_local int mine[N];

static void beside_a_thread_local(int *out, int *unrelated) {
    for (int i = 0; i < N; i++) { /* expect: speculative */
        out[i] = i + 1;
        other[i] = mine[i];
    }
    for (int i = 0; i < N; i++) /* expect: parallel; writes copyin(mine) */
        unrelated[i] = mine[i];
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
    with_a_tail();
    addresses_in_disguise();
    beside_a_thread_local(mine, order);
    SHOW(other), SHOW(order);
    return 0;
}
