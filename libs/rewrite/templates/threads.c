//# The start-up code, which keeps OpenMP's threads from changing anything but speed. A site asks it in its
//# `if` clause, and runs on one thread if the answer is no. Like the other helpers it is C89 and needs no
//# header, so Linux's constants are spelled as numbers. Copies in several files share no state.
//# `analysis::helpers` lists its functions.

//# A child of any kind of fork has another pid, and none of the threads. The mask leaves out only the
//# signals of faults. The threads' floating-point mode is compared and never set, since they may also serve
//# the caller's own OpenMP. A dynamic team would get new threads without the mask. `dlopen` keeps libgomp,
//# whose threads go on running, in memory when a caller unloads this library. Linux may start a thread on its creator's
//# core, where each barrier costs a time slice. After a sleep it wakes on a free one. clang would start
//# its runtime on entry to the function with the loop, which changes `errno`.
//@ threads_ready
#ifdef __linux__
extern int $getpid(void) __asm__("getpid");
extern int $sigprocmask(int, const void *, void *) __asm__("sigprocmask");
extern int *$errno_location(void) __asm__("__errno_location");
extern void *$dlopen(const char *, int) __asm__("dlopen") __attribute__((__weak__));
extern int $omp_level(void) __asm__("omp_get_level");
extern int $omp_threads(void) __asm__("omp_get_max_threads");
extern int $omp_thread(void) __asm__("omp_get_thread_num");
extern int $usleep(unsigned) __asm__("usleep");
extern void $omp_dynamic(int) __asm__("omp_set_dynamic");
static int $process;

static __attribute__((__constructor__(101))) void $note_process(void)
{
    int own_errno = *$errno_location();
    $omp_threads();
    *$errno_location() = own_errno;
    $process = $getpid();
}

static __inline__ unsigned long $float_mode(void)
{
    unsigned long mode = 0;
#if defined __SSE__
    unsigned short x87;
    unsigned sse;
    __asm__ __volatile__("fnstcw %0; stmxcsr %1" : "=m"(x87), "=m"(sse));
    mode = (unsigned long)x87 << 16 | (sse & 0xffc0);
#elif defined __aarch64__
    __asm__ __volatile__("mrs %0, fpcr" : "=r"(mode));
#endif
    return mode;
}

/* bfca: starts OpenMP's threads with signals blocked. False after a fork, or if they round otherwise than we do. */
static __inline__ __attribute__((__unused__)) int $threads_ready(void)
{
    static __thread unsigned long known_mode;
    static __thread int known_team;
    unsigned long mode = $float_mode();
    if ($getpid() != $process || $omp_level() > 0)
        return 0;
    if (known_team != $omp_threads() || known_mode != mode) {
        unsigned long all_but_faults[32] = {~0x400004d8UL, ~0UL}, own_mask[32];
        int alike = 1, own_errno = *$errno_location();
#if defined __PIC__ && !defined __PIE__
        if ($dlopen)
            $dlopen("libgomp.so.1", 0x1005 /* RTLD_NODELETE, if it is loaded */);
#endif
        $omp_dynamic(0);
        $sigprocmask(0 /* SIG_BLOCK */, all_but_faults, own_mask);
        #pragma omp parallel reduction(&&:alike)
        {
            alike = $sigprocmask(0, all_but_faults, 0) == 0 && $float_mode() == mode;
            if ($omp_thread() > 0)
                $usleep(1);
        }
        $sigprocmask(2 /* SIG_SETMASK */, own_mask, 0);
        known_team = alike ? $omp_threads() : 0;
        known_mode = mode;
        *$errno_location() = own_errno;
    }
    return known_team > 0;
}
#else
#define $threads_ready() 1
#endif

//# glibc takes a thread's thread-local variables out of its stack. libgomp's threads get glibc's default size,
//# and libomp's get its own. The stacks may take a quarter of the address space that is left. libgomp cannot be
//# made to ignore OMP_STACKSIZE, and ends the program if that does not hold the thread-local variables.
//# What the threads really got is measured, since they may have started before this code was loaded.
//@ stacks_ready
#ifdef __linux__
extern int $getrlimit(int, unsigned long *) __asm__("getrlimit");
extern long $memory_pages(void) __asm__("get_phys_pages");
extern int $processors(void) __asm__("omp_get_num_procs");
extern void *$mmap(void *, unsigned long, int, int, int, long) __asm__("mmap");
extern int $munmap(void *, unsigned long) __asm__("munmap");
extern char *$getenv(const char *) __asm__("getenv");
extern long $atol(const char *) __asm__("atol");
extern unsigned long $this_thread(void) __asm__("pthread_self");
extern int $get_attributes(unsigned long, void *) __asm__("pthread_getattr_np");
extern int $get_defaults(void *) __asm__("pthread_getattr_default_np");
extern int $set_defaults(void *) __asm__("pthread_setattr_default_np");
extern int $get_stack(void *, void **, unsigned long *) __asm__("pthread_attr_getstack");
extern int $set_stack(void *, unsigned long) __asm__("pthread_attr_setstacksize");
extern int $free_attributes(void *) __asm__("pthread_attr_destroy");
extern unsigned long $kmp_get_stack(void) __asm__("kmp_get_stacksize_s") __attribute__((__weak__));
extern void $kmp_set_stack(unsigned long) __asm__("kmp_set_stacksize_s") __attribute__((__weak__));
struct $module {
    void *base, *name;
    struct { unsigned type; unsigned long words[sizeof(long) == 8 ? 6 : 7]; } *segments;
    unsigned short segment_count;
};
extern int $each_module(int (*)(struct $module *, unsigned long, unsigned long *), unsigned long *) __asm__("dl_iterate_phdr");

/* bfca: adds up the thread-local variables. */
static int $add_thread_locals(struct $module *module, unsigned long unused __attribute__((__unused__)), unsigned long *sum)
{
    int at;
    for (at = 0; at < module->segment_count; at++)
        *sum += module->segments[at].type == 7 /* PT_TLS */ ? module->segments[at].words[4] : 0;
    return 0;
}

/* bfca: gives new threads as much stack as `ulimit -s` gives the first. False if there is no room for that. */
static int $grow_stacks(void)
{
    unsigned long limit[2], attributes[16], now, bytes = $memory_pages() * 1024UL, extra = 1 << 16, share = 4UL * $processors();
    const char *asked = $kmp_set_stack ? 0 : $getenv("OMP_STACKSIZE");
    void *probe, *low;
    $getrlimit(3 /* RLIMIT_STACK */, limit);
    $each_module($add_thread_locals, &extra);
    bytes = limit[0] < bytes ? limit[0] : bytes;
    while (bytes + extra > ~0UL / share || (probe = $mmap(0, (bytes + extra) * share, 3, 0x4022, -1, 0)) == (void *)-1)
        if ((bytes /= 2) < 1 << 28)
            return 0;
    $munmap(probe, (bytes + extra) * share);
    $get_defaults(attributes);
    $get_stack(attributes, &low, &now);
    if (now < bytes + extra && $set_stack(attributes, bytes + extra) == 0)
        $set_defaults(attributes);
    $free_attributes(attributes);
    if ($kmp_set_stack && $kmp_get_stack() < bytes + extra)
        $kmp_set_stack(bytes + extra);
    return !asked || extra <= (unsigned long)$atol(asked) << (__builtin_strpbrk(asked, "gG") ? 30 : __builtin_strpbrk(asked, "mM") ? 20 : __builtin_strpbrk(asked, "bB") ? 0 : 10);
}

static __attribute__((__constructor__(101))) void $size_stacks(void)
{
    int own_errno = *$errno_location();
    $grow_stacks();
    *$errno_location() = own_errno;
}

static __inline__ unsigned long $stack_room(void)
{
    unsigned long attributes[16], bytes;
    void *low = 0;
    if ($get_attributes($this_thread(), attributes) == 0)
        $get_stack(attributes, &low, &bytes), $free_attributes(attributes);
    return (unsigned long)__builtin_frame_address(0) - (unsigned long)low;
}

/* bfca: also false unless each thread has as much stack left as we have, or 256 MB. */
static __inline__ __attribute__((__unused__)) int $stacks_ready(void)
{
    static __thread unsigned long known_limit;
    static __thread int known_team, known_fit;
    unsigned long limit[2];
    $getrlimit(3, limit);
    if (known_team != $omp_threads() || known_limit != limit[0]) {
        int own_errno = *$errno_location(), fit = $grow_stacks();
        unsigned long own_room = $stack_room();
        *$errno_location() = own_errno;
        if (fit && !$threads_ready())
            return 0;
        if (fit) {
            #pragma omp parallel reduction(&&:fit)
            fit = $stack_room() + (1 << 16) >= (own_room < 1 << 28 ? own_room : 1 << 28);
        }
        known_team = $omp_threads();
        known_limit = limit[0];
        known_fit = fit;
        *$errno_location() = own_errno;
    }
    return known_fit && $threads_ready();
}
#else
#define $stacks_ready() 1
#endif

//# `uselocale` also renews a thread's ctype tables, which `setlocale` does only for the thread that calls it.
//# An unseen caller's own OpenMP could meet a locale that was left to the threads, after it has been freed.
//@ locale_ready
#ifdef __linux__
extern void *$uselocale(void *) __asm__("uselocale");

/* bfca: gives OpenMP's threads our locale. False if that is not the global one, unless `any`. */
static __inline__ __attribute__((__unused__)) int $locale_ready(int any)
{
    void *locale = $uselocale(0);
    if (!any && locale != (void *)-1)
        return 0;
    #pragma omp parallel
    $uselocale(locale);
    return 1;
}
#else
#define $locale_ready(any) 1
#endif

//# glibc sets up the constants of these generators in the first call, with no lock.
//@ rand48_ready
extern long $nrand48(unsigned short *) __asm__("nrand48");

/* bfca: has the C library set up `erand48` and its like, before threads call them. */
static __inline__ __attribute__((__unused__)) int $rand48_ready(void)
{
    unsigned short state[3] = {0, 0, 0};
    return $nrand48(state) >= 0;
}

//@ call
$function($arguments)
