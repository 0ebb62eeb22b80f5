/* Linked in for atlas's options, where 0 means not given. The environment wins. */
#include <omp.h>
#include <stdlib.h>

/* Weak, so that a program without speculative loops does not get the library. */
void atlas_defaults(long, long, long, long) __attribute__((weak));

__attribute__((constructor(101))) static void set_defaults(void)
{
    if (THREADS && !getenv("OMP_NUM_THREADS"))
        omp_set_num_threads(THREADS);
    if (BLOCK && !getenv("OMP_SCHEDULE"))
        omp_set_schedule(omp_sched_dynamic, BLOCK);
    if (atlas_defaults)
        atlas_defaults(THREADS, BLOCK, ITERATIONS, ELEMENTS);
}
