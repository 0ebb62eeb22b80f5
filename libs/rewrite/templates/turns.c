//# Error paths that wait for their turn. The names are fixed and the definitions weak, since a loop and its callees may
//# be in different files.

//@ turns
#ifndef BFCA_TURNS
#define BFCA_TURNS
/* bfca: while a parallel loop runs, each thread has the number of its iteration in a table, or another way to wait. */
struct bfca_turn { long *table, *own, threads; void (*wait)(void); };
extern __thread struct bfca_turn bfca_turn_now;
__attribute__((__weak__, __visibility__("default"))) __thread struct bfca_turn bfca_turn_now;
extern int bfca_turn_yield(void) __asm__("sched_yield");
extern void bfca_turn_wait(void);

/* bfca: in such a loop, waits until all earlier iterations are done. */
__attribute__((__weak__, __noinline__)) void bfca_turn_wait(void)
{
    long bfca_other;
    if (bfca_turn_now.wait)
        bfca_turn_now.wait();
    for (bfca_other = 0; !bfca_turn_now.wait && bfca_other < bfca_turn_now.threads; bfca_other++)
        while (__atomic_load_n(bfca_turn_now.table + 16 * bfca_other, __ATOMIC_ACQUIRE) < *bfca_turn_now.own)
            bfca_turn_yield();
}
#endif

//@ joining
#ifndef BFCA_TURNS_JOINING
#define BFCA_TURNS_JOINING
extern int bfca_turn_thread(void) __asm__("omp_get_thread_num");
extern int bfca_turn_threads(void) __asm__("omp_get_num_threads");

/* bfca: gives a thread its place in the table, until it leaves. */
static __inline__ long *bfca_turn_join(long *bfca_table)
{
    bfca_turn_now.table = bfca_table;
    bfca_turn_now.own = bfca_table + 16 * bfca_turn_thread();
    bfca_turn_now.threads = bfca_turn_threads();
    return bfca_turn_now.own;
}

static __inline__ void bfca_turn_leave(void)
{
    __atomic_store_n(bfca_turn_now.own, __LONG_MAX__, __ATOMIC_RELEASE);
    bfca_turn_now.threads = 0;
}
#endif

//# The signals are SIGILL, SIGBUS, SIGFPE and SIGSEGV. The structs and the flags SA_ONSTACK and SS_DISABLE are Linux's.
//@ faults
#ifndef BFCA_TURNS_FAULTS
#define BFCA_TURNS_FAULTS
extern void (*bfca_turn_signal(int, void (*)(int)))(int) __asm__("signal");
extern int bfca_turn_sigaction(int, const void *, void *) __asm__("sigaction");
extern int bfca_turn_sigaltstack(const void *, void *) __asm__("sigaltstack");
extern int bfca_turn_raise(int) __asm__("raise");

static struct bfca_turn_action { void (*bfca_handler)(int); char bfca_mask[128]; int bfca_flags; void *bfca_rest[8]; } bfca_turn_actions[12];

/* bfca: an iteration that faults waits too, since an earlier one may be about to end the loop or the program. */
static void bfca_turn_fault(int bfca_signal)
{
    bfca_turn_wait();
    bfca_turn_sigaction(bfca_signal, &bfca_turn_actions[bfca_signal], 0);
    if (!bfca_turn_actions[bfca_signal].bfca_handler)
        bfca_turn_raise(bfca_signal);
}

/* bfca: a library's or a sanitizer's own handler gets the fault when it happens again. */
static __inline__ void bfca_turn_catch_faults(void)
{
    static int bfca_signals[] = {4, 7, 8, 11}, bfca_caught;
    for (; bfca_caught < 4; bfca_caught++) {
        struct bfca_turn_action bfca_action = {bfca_turn_fault, "", 0x08000000, {0}};
        bfca_turn_sigaction(bfca_signals[bfca_caught], &bfca_action, &bfca_turn_actions[bfca_signals[bfca_caught]]);
    }
}

/* bfca: gives that handler a stack of its own in this thread, since the fault may be an overflow. */
static __inline__ void bfca_turn_spare_stack(void)
{
    static __thread struct { void *start; int flags; __SIZE_TYPE__ size; } bfca_stack;
    if (bfca_stack.start || bfca_turn_sigaltstack(0, &bfca_stack) != 0 || bfca_stack.flags != 2)
        return;
    bfca_stack.flags = 0;
    bfca_stack.size = 65536;
    bfca_stack.start = __builtin_malloc(bfca_stack.size);
    if (bfca_stack.start)
        bfca_turn_sigaltstack(&bfca_stack, 0);
}
#endif

//@ catch_faults
bfca_turn_catch_faults();

//@ join
long *$own = bfca_turn_join($table);

//@ join_with_spare_stack
long *$own = (bfca_turn_spare_stack(), bfca_turn_join($table));

//# A thread has one place in one table, so a loop inside such a loop runs as it was.
//@ is_outermost
!bfca_turn_now.threads

//@ begin_iteration
__atomic_store_n($own, $number, __ATOMIC_RELEASE);

//@ leave
bfca_turn_leave();

//# The C library may have a macro of the name too, which a program is free to do without.
//@ wait_before
#undef $callee
#define $callee(...) (bfca_turn_wait(), $callee(__VA_ARGS__)) /* bfca: in a parallel loop, its order is kept */

//@ undefine
#undef $callee

//@ shown_in_file
static __thread const void *$pointer;

//@ shown_in_program
extern __thread const void *$pointer;
__attribute__((__weak__, __visibility__("default"))) __thread const void *$pointer;

//@ show
$pointer = &$variable; /* for a parallel loop, which waits until this is set up */
