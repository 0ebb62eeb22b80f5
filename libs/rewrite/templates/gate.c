//# The gate, which says at each entry of a site whether threads will pay. It decides only speed: either answer gives
//# the same result. Like the other helpers it is C89 and needs no header. Its names are fixed, and a guard leaves one
//# copy in a unit. The files of a program share its state, of which each calling thread has its own.
//# `analysis::helpers` knows its functions by their prefix.

//# Under cgroup v2 or v1, a quota may be set on the process's group or on any above it.
//@ quota
#if !defined BFCA_GATE_QUOTA && defined __linux__
#define BFCA_GATE_QUOTA
__extension__ typedef long long bfca_gate_long;
extern void *bfca_gate_open(const char *, const char *) __asm__("fopen");
extern int bfca_gate_scan(void *, const char *, ...) __asm__("fscanf");
extern int bfca_gate_close(void *) __asm__("fclose");
extern int bfca_gate_print(char *, const char *, ...) __asm__("sprintf");
extern char *bfca_gate_getenv(const char *) __asm__("getenv");
extern int bfca_gate_cores(void) __asm__("omp_get_num_procs");
extern int bfca_gate_threads(void) __asm__("omp_get_max_threads");
extern void bfca_gate_resize(int) __asm__("omp_set_num_threads");

/* bfca: a number from one of Linux's files, or 0. */
static bfca_gate_long bfca_gate_read(const char *pattern, const char *part, const char *format)
{
    char path[400];
    double number = 0;
    void *file = bfca_gate_print(path, pattern, part) ? bfca_gate_open(path, "re") : 0;
    if (file)
        bfca_gate_scan(file, format, &number), bfca_gate_close(file);
    return (bfca_gate_long)number;
}

/* bfca: OpenMP's number of threads, cut to a container's CPU quota unless it was chosen. */
static int bfca_gate_quota(void)
{
    char controllers[100], group[300], *end;
    int count = bfca_gate_threads();
    void *file = bfca_gate_getenv("OMP_NUM_THREADS") || count != bfca_gate_cores() ? 0 : bfca_gate_open("/proc/self/cgroup", "re");
    while (file && bfca_gate_scan(file, " %*[^:]%99[^/]%299[^\n]%*[^\n]", controllers, group) == 2) {
        int is_v1 = __builtin_strstr(controllers, "cpu:") || __builtin_strstr(controllers, "cpu,");
        for (end = is_v1 || !controllers[2] ? group + __builtin_strlen(group) : 0; end; end = __builtin_strrchr(group, '/')) {
            bfca_gate_long time, period;
            *end = 0;
            time = bfca_gate_read(is_v1 ? "/sys/fs/cgroup/cpu%s/cpu.cfs_quota_us" : "/sys/fs/cgroup%s/cpu.max", group, "%lf");
            period = is_v1 ? bfca_gate_read("/sys/fs/cgroup/cpu%s/cpu.cfs_period_us", group, "%lf")
                           : bfca_gate_read("/sys/fs/cgroup%s/cpu.max", group, "%*s %lf");
            while (time > 0 && count > 1 && count * period > time)
                count--;
        }
    }
    if (file)
        bfca_gate_close(file);
    return count;
}
#endif

//# Threads that share a core lose a time slice at each barrier, while OpenMP's others spin. Linux counts how long each
//# thread has waited for a core, so the team shrinks by the cores that it has lost, and grows when some are idle.
//# A core counts as idle if only a thread of ours is still spinning on it.
//# Code with OpenMP of its own may rely on the size of its teams, and threads that start late would lack the signal
//# mask and the locale of `threads.c`. In such programs it is all of the threads or none.
//#
//# Spinning also slows whatever shares a core with it, so short entries get threads only while they are a fair part of
//# the run, and not on a thread that the program has started: that one has others beside it.
//#
//# A new thread may be queued behind its spinning creator for some 5 ms, so short entries do not start any in their first 40.
//# Nor is that wait taken for load. Threads that an earlier site has started cost nothing more.
//#
//# The estimate of an entry's work can be far off. So a site that is entered very often runs one millisecond
//# in the other way now and then, and goes on in the faster one.
//#
//# `least` is the work of about 6 microseconds. 0 stands for an entry of unknown length, which is refused only on evidence.
//# Its `work` is then 1, or a nest's iterations, which tell whether one look at the load may keep its threads from starting.
//# A `line` of 0 stands for a site that the user has ordered, which is never timed.
//#
//# Times are in nanoseconds, roughly. The clock is the processor's, since a program or its tests may replace libc's.
//# No floating-point operation here rounds, so none raises an exception.
//@ gate
#ifndef BFCA_GATE
#define BFCA_GATE
extern const int bfca_gate_may_resize __attribute__((__weak__));
#if defined __linux__ && (defined __x86_64__ || defined __i386__ || defined __aarch64__)
extern int *bfca_gate_errno(void) __asm__("__errno_location");
extern int bfca_gate_set_cancel_state(int, int *) __asm__("pthread_setcancelstate");
struct bfca_gate_site { bfca_gate_long since, work, entries, cost, until, hold, skip; int is_off, is_trial; };
struct bfca_gate_load { bfca_gate_long since, pause, waited, excused, until, rest, last, recent, cold_until, is_in_a_pool; int most, team, is_fixed, is_told; };
extern __thread struct bfca_gate_site bfca_gate_sites[31] __attribute__((__weak__, __visibility__("hidden")));
extern __thread struct bfca_gate_load bfca_gate_load __attribute__((__weak__, __visibility__("hidden")));
__thread struct bfca_gate_site bfca_gate_sites[31];
__thread struct bfca_gate_load bfca_gate_load;

static __inline__ bfca_gate_long bfca_gate_now(void)
{
#ifdef __aarch64__
    long ticks, rate;
    __asm__ __volatile__("mrs %0, cntvct_el0; mrs %1, cntfrq_el0" : "=r"(ticks), "=r"(rate));
    return rate ? ticks / rate * 1000000000 + ticks % rate * 1000000000 / rate : 0;
#else
    return (bfca_gate_long)(__builtin_ia32_rdtsc() / 3);
#endif
}

/* bfca: Linux's openat, getdents64, close and sched_yield. Another file of the program may have its own `opendir` or `syscall`. */
static long bfca_gate_system(int which, long first, const char *second, long third)
{
#ifdef __aarch64__
    register long number __asm__("x8") = which == 0 ? 56 : which == 1 ? 61 : which == 2 ? 57 : 124, result __asm__("x0") = first;
    register const char *x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third;
    __asm__ __volatile__("svc 0" : "+r"(result) : "r"(number), "r"(x1), "r"(x2) : "memory");
#elif defined __i386__
    long result = which == 0 ? 295 : which == 1 ? 220 : which == 2 ? 6 : 158;
    __asm__ __volatile__("int %4" : "+a"(result) : "b"(first), "c"(second), "d"(third), "i"(0x80) : "memory");
#else
    long result = which == 0 ? 257 : which == 1 ? 217 : which == 2 ? 3 : 24;
    __asm__ __volatile__("syscall" : "+a"(result) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
#endif
    return result;
}

/* bfca: the sum of a number in a file of each of this process's threads, or how many have one. */
static bfca_gate_long bfca_gate_sum(const char *pattern, const char *format, int counts)
{
    bfca_gate_long sum = 0, number;
    char entries[512] = "";
    long at, size, folder = bfca_gate_system(0, -1, "/proc/self/task", 0x80000 /* O_CLOEXEC */);
    while ((size = bfca_gate_system(1, folder, entries, sizeof entries)) > 0)
        for (at = 0; at < size; at += entries[at + 16] + entries[at + 17]) {
            number = entries[at + 19] == '.' ? 0 : bfca_gate_read(pattern, &entries[at + 19], format);
            sum += counts ? number != 0 : number;
        }
    bfca_gate_system(2, folder, "", 0);
    return sum;
}

/* bfca: how many cores neither the team nor another program needs, or `team` if that cannot be told of ours. */
static int bfca_gate_idle(int team)
{
    int online = 1 + (int)bfca_gate_read("/sys/devices/system/cpu/online", "", "0-%lf"), idle, own;
    if (bfca_gate_cores() != online)
        return team;
    idle = online - (int)bfca_gate_read("/proc/loadavg", "", "%*s %*s %*s %lf");
    own = idle > 0 ? 0 : (int)bfca_gate_sum("/proc/self/task/%s/stat", "%*[^)]) R%*[^1-9]%lf", 1);
    return own > team ? idle + own - team : idle;
}

/* bfca: whether other programs leave no core. One that has just gone to sleep on ours is counted until we yield. */
static int bfca_gate_is_crowded(void)
{
    int idle = bfca_gate_idle(1);
    return idle < 0 || (idle == 0 && (bfca_gate_system(3, 0, "", 0), bfca_gate_idle(1) < 1));
}

/* bfca: fits the team to the cores that other programs leave. The user's own settings keep it whole. */
static void bfca_gate_review(struct bfca_gate_load *load, bfca_gate_long now, int may_wait)
{
#if defined __PIC__ && !defined __PIE__
    const int may_resize = 0;
#else
    const int may_resize = &bfca_gate_may_resize != 0;
#endif
    int own_errno = *bfca_gate_errno(), idle = 0, lost = 0, cancel_state;
    bfca_gate_long elapsed = now - load->since, waited = 0, delay;
    bfca_gate_set_cancel_state(1, &cancel_state); /* Reading a file would be a cancellation point. */
    if (!load->since) {
        const char *dynamic = bfca_gate_getenv("OMP_DYNAMIC");
        load->team = load->most = bfca_gate_quota();
        load->is_in_a_pool = bfca_gate_read("/proc/%s/stat", "thread-self", "%lf") > bfca_gate_read("/proc/%s/stat", "self", "%lf");
        load->is_fixed = dynamic && (*dynamic == 'f' || *dynamic == 'F');
        load->is_told = load->is_fixed || bfca_gate_getenv("OMP_WAIT_POLICY") || bfca_gate_getenv("GOMP_SPINCOUNT") || bfca_gate_getenv("KMP_BLOCKTIME");
        load->cold_until = load->is_told || bfca_gate_sum("/proc/self/task/%s/stat", "%lf", 1) > 1 ? 0 : now + 40000000;
        load->excused = load->cold_until ? 6000000 : 0;
    }
    if (!may_resize && load->most > 1)
        load->most = bfca_gate_threads() > 1 ? bfca_gate_threads() : 2;
    if (load->is_told || load->most > bfca_gate_cores() || load->most == 1) {
        load->team = load->most;
    } else {
        waited = bfca_gate_sum("/proc/self/task/%s/schedstat", "%*s %lf", 0);
        delay = load->since && waited > load->waited ? waited - load->waited : 0;
        lost = delay > load->excused ? (int)(100 * (delay - load->excused) / elapsed) : 0;
        load->excused -= delay < load->excused ? delay : load->excused;
        if (load->team < load->most && now > load->until)
            idle = now > load->until + 2000000000 ? load->team : bfca_gate_idle(load->team);
        if (!load->since && may_wait && bfca_gate_is_crowded()) {
            load->team = 1;
            load->until = now;
        } else if (elapsed > 200000000 + load->pause) {
            load->team = load->most;
        } else if (load->team > 1 && lost > (may_resize ? 23 + load->team : 100 - 150 / load->team)) {
            load->team = may_resize && lost < 100 * load->team - 150 ? load->team - 1 - lost / 120 : 1;
            load->until = now + load->rest;
            load->rest = load->rest < 500000000 ? 4 * load->rest + 20000000 : load->rest;
        } else if (idle > 0) {
            load->team = may_resize && load->team + idle < load->most ? load->team + idle : load->most;
        } else if (load->team == load->most) {
            load->rest -= load->rest < 4 * elapsed ? load->rest : 4 * elapsed;
        }
    }
    if (may_resize)
        bfca_gate_resize(load->team > 1 ? load->team : load->most);
    load->waited = waited;
    load->since = bfca_gate_now() | 1;
    load->pause = 4000000 + 50000 * (bfca_gate_long)load->most;
    bfca_gate_set_cancel_state(cancel_state, &cancel_state);
    *bfca_gate_errno() = own_errno;
}

/* bfca: ends a site's millisecond, and starts or judges a trial. */
static void bfca_gate_compare(struct bfca_gate_site *site, bfca_gate_long now)
{
    bfca_gate_long elapsed = now - site->since, cost = elapsed < 1000000000 ? (elapsed << 24) / site->work : site->cost;
    if (site->is_trial) {
        site->hold = cost < site->cost ? site->hold / 4 : site->hold < 100000000 ? 3 * site->hold + 6000000 : site->hold;
        site->until = now + (cost < site->cost ? 0 : site->hold);
        site->is_off ^= cost >= site->cost;
        site->is_trial = 0;
    } else if (elapsed > 60000 * site->entries || bfca_gate_load.is_fixed) {
        site->is_off = 0;
    } else if (now > site->until) {
        site->cost = cost;
        site->is_off ^= site->is_trial = 1;
    }
    site->since = now;
    site->work = site->entries = 0;
}

/* bfca: whether there has lately been enough work to keep threads spinning for: a millisecond, and a tenth of the time. */
static int bfca_gate_is_warm(struct bfca_gate_load *load, bfca_gate_long now, bfca_gate_long work)
{
    bfca_gate_long left = load->recent - (now - load->last) / 10;
    load->recent = (left < 0 ? 0 : left < 8000000 ? left : 8000000) + work;
    load->last = now;
    return load->is_told || (load->recent > 1000000 && !load->is_in_a_pool);
}

/* bfca: whether the load can matter to a short entry. */
static int bfca_gate_may_wake(const struct bfca_gate_load *load)
{
    return !load->is_in_a_pool && (load->team < 2 || load->recent > 1000000);
}

static __attribute__((__noinline__, __unused__)) int bfca_gate_admits(unsigned line, double work, double least)
{
    struct bfca_gate_site *site = &bfca_gate_sites[line % 31];
    struct bfca_gate_load *load = &bfca_gate_load;
    int is_short = line && (least < 1 || (work < 256 * least && work < 1e12));
    bfca_gate_long now;
    if (is_short) {
        site->work += work < 1e12 ? (bfca_gate_long)work + 1 : 1;
        site->entries++;
        if (site->skip > 0)
            return site->skip--, 0;
    }
    now = bfca_gate_now();
    if (now - load->since > load->pause && (!is_short || least < 1 || bfca_gate_may_wake(load)))
        bfca_gate_review(load, now, least >= 1 || (work > 1 && work < 4e8));
    if (!is_short) {
        load->recent = 8000000;
        load->last = now;
        load->cold_until = 0;
        return (least >= 1 && work > 65536 * least ? load->most : load->team) > 1;
    }
    if (least >= 1 && now < load->cold_until)
        return 0;
    if (now - site->since > 1000000)
        bfca_gate_compare(site, now);
    if (!site->is_off && load->team > 1)
        return least < 1 || bfca_gate_is_warm(load, now, 6000 * (bfca_gate_long)work / (bfca_gate_long)least);
    site->skip = site->entries < 256 ? site->entries / 8 : 32;
    return 0;
}
#else
#define bfca_gate_admits(line, work, least) 1
#endif

/* bfca: whether threads will pay for the loop that was on this line: it has enough work, and there are cores for them. */
static __inline__ __attribute__((__unused__)) int bfca_gate(unsigned line __attribute__((__unused__)), double work, double least)
{
    return __builtin_expect(work > least, 0) && bfca_gate_admits(line, work, least);
}
#endif

//@ may_resize
#ifndef BFCA_GATE_MAY_RESIZE
#define BFCA_GATE_MAY_RESIZE
/* bfca: nothing in the program depends on the number of threads, so the gate may change it. */
const int bfca_gate_may_resize = 1;
#endif

//# Linked into a program that has no OpenMP but ours, so that sites without a gate heed the quota too.
//@ start
#ifdef __linux__
extern int *bfca_gate_errno(void) __asm__("__errno_location");

static __attribute__((__constructor__(102))) void bfca_gate_start(void)
{
    int own_errno = *bfca_gate_errno();
    bfca_gate_resize(bfca_gate_quota());
    *bfca_gate_errno() = own_errno;
}
#endif

//@ call
bfca_gate($line, $work, $least)
