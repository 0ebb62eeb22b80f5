/* Stands between the program and its clocks, through the linker's --wrap.

   The original's first run records every reading on a tape, and later runs replay it. So printed
   times, rates and dates, seeds, and loops that watch the clock come out the same in both versions,
   and the comparison has nothing to excuse. Past the end of the tape, time goes on at its real pace.
   The program may have its own `open` or `close`, so those are reached through `syscall`. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timeb.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000LL

enum mode { RECORD, REPLAY, SKEW, REAL };

/* The kinds below CLOCK_IDS are those of `clock_gettime`. */
enum kind { CLOCK_IDS = 16, OTHER_ID = CLOCK_IDS, TIME, CLOCK, TIMES, USAGE = TIMES + 5, KINDS = USAGE + 7 };

struct tape {
    long long length, position; /* All the processes of a run move along one tape. */
    long long threads, unused;  /* The most that one of them had at its exit. */
    struct {
        long long kind, value;
    } readings[TAPE_BYTES / 16 - 2];
};

/* A project's shared libraries are linked with this file too, and must share these. */
enum mode mode __asm__("__bfca_clock_mode") = REAL;
struct tape *tape __asm__("__bfca_clock_tape");
static long long offsets[KINDS], firsts[KINDS];

static void use_real_time(void)
{
    mode = REAL;
}

__attribute__((constructor(101))) static void load_tape(void)
{
    static const char *const variables[] = {"BFCA_RECORD_CLOCK", "BFCA_REPLAY_CLOCK", "BFCA_SKEW_CLOCK"};
    int saved = errno;
    for (enum mode wanted = RECORD; wanted < REAL; wanted++) {
        const char *path = getenv(variables[wanted]);
        int file = path ? syscall(SYS_openat, AT_FDCWD, path, O_RDWR) : -1;
        if (file < 0)
            continue;
        tape = mmap(0, sizeof *tape, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        mode = tape == MAP_FAILED ? REAL : wanted;
        syscall(SYS_close, file);
        unsetenv(variables[wanted]);
        pthread_atfork(0, 0, use_real_time);
    }
    errno = saved;
}

/* Workers stay until the exit, so their number shows whether any loop has run in parallel. */
__attribute__((destructor)) static void count_threads(void)
{
    char text[512];
    int file = mode == REAL ? -1 : syscall(SYS_openat, AT_FDCWD, "/proc/self/stat", O_RDONLY);
    if (file < 0)
        return;
    long length = syscall(SYS_read, file, text, sizeof text), at = length, threads = 0;
    syscall(SYS_close, file);
    /* It is the 18th field after the name, which may hold anything. */
    while (at > 0 && text[at - 1] != ')')
        at--;
    for (int field = 0; at < length && field <= 18; at++)
        if (text[at] == ' ')
            field++;
        else if (field == 18)
            threads = 10 * threads + text[at] - '0';
    if (threads > tape->threads)
        tape->threads = threads;
}

/* What the program is told, when the truth is `real` and a second is `unit`. */
static long long reading(int kind, long long real, long long unit)
{
    if (mode == REAL)
        return real + offsets[kind];
    long long at = __atomic_fetch_add(&tape->position, 1, __ATOMIC_RELAXED);
    if (mode == RECORD && at < (long long)(sizeof tape->readings / sizeof *tape->readings)) {
        tape->readings[at].kind = kind;
        tape->readings[at].value = real;
        __atomic_fetch_add(&tape->length, 1, __ATOMIC_RELAXED);
    } else if (mode != RECORD && at < tape->length && tape->readings[at].kind == kind) {
        long long value = tape->readings[at].value;
        /* Skewing changes every interval, and so shows which output is only a timing. */
        if (mode == SKEW && firsts[kind])
            value += 2 * (value - firsts[kind]) + at * (unit + unit / 3);
        else
            firsts[kind] = value | 1;
        offsets[kind] = value - real;
    }
    return real + offsets[kind];
}

static struct timespec read_timespec(int kind, struct timespec real)
{
    long long value = reading(kind, real.tv_sec * SECOND + real.tv_nsec, SECOND);
    return (struct timespec){value / SECOND, value % SECOND};
}

static struct timeval read_timeval(int kind, struct timeval real)
{
    struct timespec value = read_timespec(kind, (struct timespec){real.tv_sec, real.tv_usec * 1000});
    return (struct timeval){value.tv_sec, value.tv_nsec / 1000};
}

#define WRAP(result, name, parameters) result __real_##name parameters; result __wrap_##name parameters

#ifdef WRAP_clock_gettime
WRAP(int, clock_gettime, (clockid_t id, struct timespec *time))
{
    int failed = __real_clock_gettime(id, time);
    if (!failed)
        *time = read_timespec(id >= 0 && id < CLOCK_IDS ? id : OTHER_ID, *time);
    return failed;
}
#endif

#ifdef WRAP_timespec_get
WRAP(int, timespec_get, (struct timespec *time, int base))
{
    base = __real_timespec_get(time, base);
    if (base)
        *time = read_timespec(CLOCK_REALTIME, *time);
    return base;
}
#endif

#ifdef WRAP_gettimeofday
WRAP(int, gettimeofday, (struct timeval *time, void *zone))
{
    int failed = __real_gettimeofday(time, zone);
    if (!failed && time)
        *time = read_timeval(CLOCK_REALTIME, *time);
    return failed;
}
#endif

#ifdef WRAP_ftime
WRAP(int, ftime, (struct timeb *time))
{
    int failed = __real_ftime(time);
    struct timeval value = read_timeval(CLOCK_REALTIME, (struct timeval){time->time, time->millitm * 1000});
    time->time = value.tv_sec;
    time->millitm = value.tv_usec / 1000;
    return failed;
}
#endif

#ifdef WRAP_time
WRAP(time_t, time, (time_t *copy))
{
    time_t value = reading(TIME, __real_time(0), 1);
    if (copy)
        *copy = value;
    return value;
}
#endif

#ifdef WRAP_clock
WRAP(clock_t, clock, (void))
{
    return reading(CLOCK, __real_clock(), CLOCKS_PER_SEC);
}
#endif

#ifdef WRAP_times
WRAP(clock_t, times, (struct tms *used))
{
    enum { TICKS = 100 };
    clock_t value = reading(TIMES, __real_times(used), TICKS);
    if (used) {
        used->tms_utime = reading(TIMES + 1, used->tms_utime, TICKS);
        used->tms_stime = reading(TIMES + 2, used->tms_stime, TICKS);
        used->tms_cutime = reading(TIMES + 3, used->tms_cutime, TICKS);
        used->tms_cstime = reading(TIMES + 4, used->tms_cstime, TICKS);
    }
    return value;
}
#endif

#ifdef WRAP_getrusage
WRAP(int, getrusage, (int who, struct rusage *used))
{
    int failed = __real_getrusage(who, used);
    if (!failed) {
        long *counts[] = {&used->ru_maxrss, &used->ru_minflt, &used->ru_majflt, &used->ru_nvcsw, &used->ru_nivcsw};
        used->ru_utime = read_timeval(USAGE, used->ru_utime);
        used->ru_stime = read_timeval(USAGE + 1, used->ru_stime);
        for (int at = 0; at < 5; at++)
            *counts[at] = reading(USAGE + 2 + at, *counts[at], 1);
    }
    return failed;
}
#endif

/* The original need not link with OpenMP, so the real one is not called. */
#ifdef WRAP_omp_get_wtime
double __wrap_omp_get_wtime(void)
{
    struct timespec time;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    time = read_timespec(CLOCK_MONOTONIC, time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}
#endif
