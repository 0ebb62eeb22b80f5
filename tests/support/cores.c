/* A stand-in for as much of libgomp as tasks use, which simulates a machine with CORES cores. One thread runs at a time,
   the one whose own clock is furthest behind, so a run does not depend on the real machine. Time passes in `cos`, and in
   each reading of the clock, which stands for the scheduler's costs. At the end it tells the speed-up over the time in `cos`.
   Build with -fno-builtin-cos. */
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#define COS_SECONDS 50e-9
#define READING_SECONDS 0.4e-6
#define WAKING_SECONDS 5e-6

enum state { ABSENT, WORKING, WAITING };
struct task { void (*body)(void *); void *data; };

static struct core { pthread_t thread; sem_t turn; double now; int waits; enum state state; } cores[CORES] = {{.state = WORKING}};
static _Thread_local struct core *own = cores;
static struct task region, tasks[4 * CORES];
static int queued, busy, is_open;
static long cosines;

static struct core *earliest(enum state last)
{
    struct core *best = NULL;
    for (struct core *core = cores; core < cores + CORES; core++)
        if (core->state != ABSENT && core->state <= last && (!best || core->now < best->now))
            best = core;
    return best;
}

static void take_turns(void)
{
    struct core *next = earliest(WAITING);
    if (next == own)
        return;
    int stays = own->state != ABSENT;
    sem_post(&next->turn);
    if (stays)
        sem_wait(&own->turn);
}

/* Nothing changes before a working thread's next step, so a long wait skips to that. */
static void idle(double seconds)
{
    own->state = WAITING;
    struct core *next = ++own->waits > 32 ? earliest(WORKING) : NULL;
    own->now = fmax(own->now, next ? next->now : 0) + seconds;
    take_turns();
    own->state = WORKING;
}

static void *member(void *core)
{
    if ((own = core) != cores)
        sem_wait(&own->turn);
    region.body(region.data);
    for (busy--; busy || queued;) {
        if (!queued) {
            idle(WAKING_SECONDS);
            continue;
        }
        struct task task = tasks[--queued];
        busy++;
        task.body(&task.data);
        busy--;
    }
    if (own != cores) {
        own->state = ABSENT;
        take_turns();
    }
    return NULL;
}

void GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags)
{
    (void)threads, (void)flags;
    region = (struct task){body, data};
    busy = CORES;
    is_open = 1;
    for (struct core *core = cores + 1; core < cores + CORES; core++) {
        core->now = own->now + WAKING_SECONDS;
        core->state = WORKING;
        pthread_create(&core->thread, NULL, member, core);
    }
    member(cores);
    for (struct core *core = cores + 1; core < cores + CORES; core++) {
        while (core->state != ABSENT)
            idle(READING_SECONDS);
        pthread_join(core->thread, NULL);
    }
    is_open = 0;
}

/* The scheduler's tasks have one pointer as their data. */
void GOMP_task(void (*body)(void *), void **data)
{
    tasks[queued++] = (struct task){body, *data};
}

double omp_get_wtime_(void)
{
    own->now += READING_SECONDS;
    own->waits = 0;
    take_turns();
    return own->now;
}

int omp_get_max_threads(void) { return CORES; }
int omp_get_num_threads(void) { return is_open ? CORES : 1; }
int omp_get_thread_num(void) { return own - cores; }
int omp_in_parallel(void) { return is_open; }
int sched_yield(void) { return idle(1e-6), 0; }
int usleep(unsigned microseconds) { return idle(microseconds * 1e-6), 0; }

double cos(double x)
{
    own->now += COS_SECONDS;
    cosines++;
    return x - (long)x;
}

__attribute__((constructor)) static void start(void)
{
    for (int i = 0; i < CORES; i++)
        sem_init(&cores[i].turn, 0, 0);
}

__attribute__((destructor)) static void tell(void) { fprintf(stderr, "%.2f\n", cosines * COS_SECONDS / cores[0].now); }
