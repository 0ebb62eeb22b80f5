/* Linked in for `atlas -threads THREADS -block BLOCK`; 0 means not given. The environment wins. */
#include <omp.h>
#include <stdlib.h>

__attribute__((constructor(101))) static void set_defaults(void)
{
    if (THREADS && !getenv("OMP_NUM_THREADS"))
        omp_set_num_threads(THREADS);
    if (BLOCK && !getenv("OMP_SCHEDULE"))
        omp_set_schedule(omp_sched_dynamic, BLOCK);
}
