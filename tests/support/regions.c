/* Linked with --wrap into a program that gcc built with OpenMP. It tells how many of the program's
   parallel regions were entered with a team. Those with a `proc_bind` clause, and so flags, do not count. */
#include <stdio.h>

typedef void (*region)(void *);
static region entered[256];
static int count;

static void note(region body) {
    for (int i = 0; i < count; i++)
        if (entered[i] == body)
            return;
    entered[count++] = body;
}

__attribute__((destructor)) static void tell(void) { fprintf(stderr, "regions=%d\n", count); }

void __real_GOMP_parallel(region body, void *data, unsigned threads, unsigned flags);

void __wrap_GOMP_parallel(region body, void *data, unsigned threads, unsigned flags) {
    if (threads != 1 && !flags)
        note(body);
    __real_GOMP_parallel(body, data, threads, flags);
}

#define WRAP_LOOP(name)                                                                                \
    void __real_##name(region, void *, unsigned, long, long, long, long, unsigned);                    \
    void __wrap_##name(region body, void *data, unsigned threads, long start, long end, long step,     \
                       long chunk, unsigned flags) {                                                   \
        if (threads != 1)                                                                              \
            note(body);                                                                                \
        __real_##name(body, data, threads, start, end, step, chunk, flags);                            \
    }

WRAP_LOOP(GOMP_parallel_loop_dynamic)
WRAP_LOOP(GOMP_parallel_loop_nonmonotonic_dynamic)
