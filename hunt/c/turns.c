/* Linked with --wrap=GOMP_parallel. Short loops tend to run in their original order, which hides a
   dependence. So here the threads of a region take turns, the last one first. */
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

/* A thread whose turn it is may be waiting for the others, so they wait only so long. */
#define PATIENCE_NANOSECONDS 300000L
/* Inner regions are entered very often, and get one thread after so many times. */
#define MOST_ENTRIES 8
#define MOST_REGIONS 4096

typedef void (*body)(void *);
struct region {
    body run;
    void *data;
    int finished;
};

static struct { body run; int entries; } entered[MOST_REGIONS];
static int count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn = PTHREAD_COND_INITIALIZER;

__attribute__((destructor)) static void tell(void) { fprintf(stderr, "regions=%d\n", count); }

static void take_turn(void *argument) {
    struct region *region = argument;
    int before = omp_get_num_threads() - 1 - omp_get_thread_num();
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_nsec += before * PATIENCE_NANOSECONDS;
    end.tv_sec += end.tv_nsec / 1000000000;
    end.tv_nsec %= 1000000000;
    pthread_mutex_lock(&lock);
    while (region->finished < before && !pthread_cond_timedwait(&turn, &lock, &end)) {}
    pthread_mutex_unlock(&lock);
    region->run(region->data);
    pthread_mutex_lock(&lock);
    region->finished++;
    pthread_cond_broadcast(&turn);
    pthread_mutex_unlock(&lock);
}

void __real_GOMP_parallel(body run, void *data, unsigned threads, unsigned flags);

void __wrap_GOMP_parallel(body run, void *data, unsigned threads, unsigned flags) {
    struct region region = {run, data, 0};
    int at = 0;
    if (omp_get_level() > 0 || count == MOST_REGIONS) {
        __real_GOMP_parallel(run, data, threads, flags);
        return;
    }
    while (at < count && entered[at].run != run)
        at++;
    count += at == count;
    entered[at].run = run;
    __real_GOMP_parallel(take_turn, &region, entered[at].entries++ < MOST_ENTRIES ? threads : 1, flags);
}
