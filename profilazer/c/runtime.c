/* What every profiled program is linked with: memory shared with profilazer, counts and timers.
   shared.rs describes the layout, and defines the names in capitals when this file is compiled.
   The program may have its own `open` or `close`, so those are reached through `syscall`. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The file is mapped over this array, so that a probe is one store to a fixed address. */
volatile long long __bfca_shared[SHARED_WORDS] __attribute__((aligned(PAGE_BYTES)));
__thread int __bfca_is_observed;

struct unit {
    struct unit *next;
    void (*report)(void);
};

/* A project's shared libraries are linked with this file too, and must share these. */
struct unit *units __asm__("__bfca_units");
long observed_process __asm__("__bfca_observed_process");

static void map_shared(int flags, int file)
{
    mmap((void *)__bfca_shared, sizeof __bfca_shared, PROT_READ | PROT_WRITE, MAP_FIXED | flags, file, 0);
}

static void detach_child(void)
{
    map_shared(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    __bfca_is_observed = 0;
}

__attribute__((constructor(101))) static void attach(void)
{
    int saved = errno;
    const char *path = getenv("BFCA_PROFILE");
    int file = path ? syscall(SYS_openat, AT_FDCWD, path, O_RDWR) : -1;
    if (file >= 0) {
        map_shared(MAP_SHARED, file);
        syscall(SYS_close, file);
        /* A command may run several processes in turn, whose figures add up. */
        __bfca_shared[LEAF] = __bfca_shared[DEPTH] = __bfca_shared[FINISHED] = 0;
        unsetenv("BFCA_PROFILE");
        pthread_atfork(0, 0, detach_child);
        observed_process = syscall(SYS_getpid);
        __bfca_is_observed = 1;
    }
    errno = saved;
}

void __bfca_register(struct unit *unit, void (*report)(void))
{
    *unit = (struct unit){units, report};
    units = unit;
}

struct timer {
    long long entries, total, open, started;
};

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static volatile struct timer *timer_of(long number)
{
    return (volatile struct timer *)&__bfca_shared[RESULTS] + number;
}

long __bfca_start_timer(long number)
{
    volatile struct timer *timer = timer_of(number);
    if (__bfca_is_observed) {
        timer->entries++;
        if (timer->open++ == 0)
            timer->started = now();
    }
    return number;
}

/* Uses a timer as a counter, and returns `counts`. */
int __bfca_count(long number, int counts)
{
    if (__bfca_is_observed)
        timer_of(number)->entries += counts;
    return counts;
}

void __bfca_stop_timer(const long *number)
{
    volatile struct timer *timer = timer_of(*number);
    if (__bfca_is_observed && --timer->open == 0)
        timer->total += now() - timer->started;
}

/* The lowest priority runs last, after the program's own exit handlers. */
__attribute__((destructor(101))) static void finish(void)
{
    /* The child of a `vfork` shares our memory, and leaves through `_exit`. */
    if (syscall(SYS_getpid) != observed_process)
        return;
    observed_process = 0;
    for (struct unit *unit = units; unit; unit = unit->next)
        unit->report();
    for (long number = 0; number < TIMERS; number++)
        if (timer_of(number)->open > 0) {
            timer_of(number)->total += now() - timer_of(number)->started;
            timer_of(number)->open = 0;
        }
    __bfca_shared[FINISHED] = 1;
}

#define FINISH_BEFORE(name) \
    void __real_##name(int); \
    void __wrap_##name(int status) { finish(); __real_##name(status); }

FINISH_BEFORE(_exit)
FINISH_BEFORE(_Exit)
FINISH_BEFORE(quick_exit)

int __bfca_is_originals_turn(void)
{
    long long turn = __bfca_is_observed ? __bfca_shared[TURN] : 0;
    if (turn == STOP)
        __wrap__exit(0);
    return turn;
}
