/* gcc's OpenMP hangs in the child of a `fork` if that starts a team, since the threads were not copied.
   A file that is compiled alone cannot tell whether another one forks. */
#include <pthread.h>

extern void omp_set_num_threads(int) __attribute__((weak));

static void use_one_thread(void)
{
    omp_set_num_threads(1);
}

__attribute__((constructor)) static void watch_forks(void)
{
    if (omp_set_num_threads)
        pthread_atfork(0, 0, use_one_thread);
}
