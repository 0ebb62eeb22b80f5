/* A loop that is speculated by hand, through the runtime's C interface.
 * Build: atlas -c examples/manual.c -e manual */
#include <atlas.h>
#include <math.h>
#include <stdio.h>

#define CELLS 1000003
#define STEPS 2000000L

static double cell[CELLS];

static double settle(double x)
{
    for (int k = 0; k < 8; k++)
        x = cos(x);
    return x;
}

/* Runs on other threads, and touches shared memory only through ATLAS_LOAD and ATLAS_STORE. */
static void attempt_chunk(atlas_attempt *attempt, void *const *environment)
{
    long stride = *(long *)environment[0];
    for (long i = atlas_first(attempt), limit = atlas_limit(attempt); i < limit; i++) {
        double x = ATLAS_LOAD(attempt, cell[i * i % CELLS]);
        ATLAS_STORE(attempt, cell[i * stride % CELLS], x + settle(x));
        atlas_done(attempt, 0);
    }
}

int main(void)
{
    static atlas_site site = ATLAS_SITE("manual.c:main", 0, { attempt_chunk, ATLAS_VALIDATED, 0 });
    long stride = 7919;
    void *const environment[] = { &stride };
    atlas_loop loop;

    atlas_begin(&loop, &site, STEPS, environment);
    long left;
    do {
        left = atlas_next(&loop, 1);
        for (long i = atlas_at(&loop); left > 0 && i < STEPS; left--, i++) {
            double x = cell[i * i % CELLS];
            cell[i * stride % CELLS] = x + settle(x);
        }
    } while (left == 0);
    atlas_end(&loop, left);

    double sum = 0;
    for (long k = 0; k < CELLS; k++)
        sum += cell[k];
    printf("%.17g\n", sum);
    return 0;
}
