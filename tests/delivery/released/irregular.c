#include <atlas.h>
static atlas_chunk bfca_chunk __attribute__(());
/* A loop that can only be speculated, whose clones copy macros, a struct, a table and a callee. */
#include <assert.h>
#include <math.h>
#include <stdio.h>

#ifndef SLOTS
#define SLOTS 2000
#endif
#ifndef DAMPING
#define DAMPING 0.3
#endif
#ifndef TERMS
#define TERMS 20
#endif

struct cell {
    double weights[TERMS];
    double value;
};

static struct cell cells[SLOTS];
static long calls;

static double settle(double x) {
    double terms[TERMS];
#ifdef COUNTED
    calls = calls * 3 % 1001 + (long)(x * 100);
#endif
    for (int k = 0; k < TERMS; k++)
        terms[k] = x = 1 + DAMPING * sin(x);
    assert(x > 0);
    return terms[TERMS / 2] + x;
}

int main(void) {
    double sum = 0;
    {
        /* bfca: speculative, since iterations may depend on each other */
        /* bfca: speculative, since iterations may depend on each other */
        {
            int i = 0;
            static atlas_site bfca_site = ATLAS_SITE("irregular.c:39", 0, { bfca_chunk, ATLAS_VALIDATED, 0 });
            atlas_loop bfca_loop __attribute__((__cleanup__(atlas_cleanup)));
            long bfca_left = 2000;
            __typeof__(i) bfca_first = i;
            void *const bfca_environment[] = { (void *)&bfca_first, 0 };
            atlas_begin(&bfca_loop, &bfca_site, bfca_left, bfca_environment);
            do {
                bfca_left = atlas_next(&bfca_loop, i == (__typeof__(bfca_first))((unsigned long)bfca_first + (unsigned long)bfca_loop.atlas_until * 1));
                if (bfca_loop.atlas_moved) {
                    i = (__typeof__(bfca_first))((unsigned long)bfca_first + (unsigned long)bfca_loop.atlas_at * 1);
                }
                for (; bfca_left > 0 && i < SLOTS; bfca_left--, i++)
                    {
                        struct cell other = cells[(int)(cells[i].value + i * 7919L) % SLOTS];
                        cells[i].value = settle(other.value + i) + sizeof other;
                    }
            } while (bfca_left == 0);
            atlas_end(&bfca_loop, bfca_left);
        }
    }
    for (int i = 0; i < SLOTS; i++)
        sum = sum / 2 + cells[i].value;
    printf("%a %ld\n", sum, calls);
    return 0;
}

static double bfca_settle2(atlas_attempt *, const atlas_own *, double);

/* bfca: a version of the code above, for speculating threads */
static __inline__ __attribute__((__always_inline__)) double bfca_settle2(atlas_attempt *bfca_attempt, const atlas_own *bfca_own, double x)
{
    double terms[20];
    {
        int k = 0;
        for (; k < 20; k++)
            ATLAS_WITHIN(bfca_attempt, terms, (terms[k])) = x = 1 + 0.3 * sin(x);
    }
    (void)0;
    return terms[20 / 2] + x;
}

/* bfca: a version of the code above, for speculating threads */
/* irregular.c:39: write buffer */
static void bfca_chunk(atlas_attempt *bfca_attempt, void *const *bfca_environment)
{
    const atlas_own *bfca_own __attribute__((__unused__)) = 0;
    long bfca_number2 = atlas_first(bfca_attempt), bfca_limit2 = atlas_limit(bfca_attempt);
    int i;
    __typeof__(i) bfca_first = *(__typeof__(bfca_first) *)bfca_environment[0];
    for (; bfca_number2 < bfca_limit2; bfca_number2++) {
        i = (__typeof__(bfca_first))((unsigned long)bfca_first + (unsigned long)bfca_number2 * 1);
        if (!(i < 2000))
            atlas_stop(bfca_attempt);
        do {
            struct cell other = ATLAS_GET(bfca_attempt, atlas_shared(ATLAS_BUFFERED, ATLAS_STOPS), (cells[(int)(ATLAS_GET(bfca_attempt, atlas_shared(ATLAS_BUFFERED, ATLAS_STOPS), (cells[i].value)) + i * 7919L) % 2000]));
            ATLAS_PUT(bfca_attempt, atlas_shared(ATLAS_PLAIN, ATLAS_BUFFERED), (cells[i].value), (bfca_settle2(bfca_attempt, bfca_own, other.value + i) + 168UL));
        } while (0);
        i++;
        if (!(i == (__typeof__(bfca_first))((unsigned long)bfca_first + (unsigned long)(bfca_number2 + 1) * 1)))
            atlas_stop(bfca_attempt);
        atlas_done(bfca_attempt, 0);
    }
}
