/* bfca: what offloaded loops need from their runtime, loopripper.c. */
enum { LR_MOST_ARRAYS = 24, LR_READ = 1, LR_WRITE = 2, LR_MAYBE = 4, LR_FILL = 8 };
enum { LR_DOUBLES = 1, LR_LINEAR = 2, LR_INSPECTS = 4, LR_RESIDENT = 8, LR_SPREADS = 16, LR_TALLIES = 32, LR_RAGGED = -1 };
#define LR_NO_ROW (-__LONG_MAX__ - 1)
typedef struct { long first[3], end[3], block[3], shift[LR_MOST_ARRAYS]; } lr_range;
typedef struct lr_footprint lr_footprint;
/* An array that a kernel only adds to, with a guess at its length. The bytes are 0 for any other array. */
typedef struct { int lr_bytes, lr_is_floating; long lr_length; } lr_histogram;
typedef struct lr_kernel {
    const char *place, *name, *source;
    int arrays, chunk_axis, lanes, flags;
    unsigned long values_bytes, sums_bytes;
    void (*run)(const void *values, const lr_range *range, char *const *arrays, char *sums);
    void (*footprint)(lr_footprint *found, const void *values, char *const *arrays, long first, long end);
    void (*combine)(void *sums, const void *part);
    struct lr_state *state;
    /* Only with LR_TALLIES. */
    const lr_histogram *lr_histograms;
} lr_kernel;
int lr_is_on(void);
void lr_register(lr_kernel *kernel);
void lr_launch(lr_kernel *kernel, const void *values, char *const *arrays, const long trips[3], void *sums);
void lr_finish(void);
int lr_keep(int lr_keeps);
void lr_touch(lr_footprint *found, int array, long row, const volatile void *start, long bytes, int mode);
void lr_widen(lr_footprint *found, long trips);
long lr_next_end(long at, long end);

/* The part of a histogram that a thread has a copy of. */
typedef struct { long lr_first, lr_count; void *lr_memory; } lr_bins;
void *lr_more_bins(lr_bins *lr_own, long lr_at);

/* Devices and other threads round to nearest and keep denormals, whatever mode a library's caller has set. */
static __inline__ __attribute__((__unused__)) int lr_rounds_as_devices(void) {
    unsigned long lr_mode = 0;
#if defined __SSE__ && !defined __FAST_MATH__
    unsigned lr_sse;
    __asm__ __volatile__("stmxcsr %0" : "=m"(lr_sse));
    lr_mode = lr_sse & 0xe040;
#elif defined __aarch64__ && !defined __FAST_MATH__
    __asm__ __volatile__("mrs %0, fpcr" : "=r"(lr_mode));
#endif
    return !lr_mode;
}

#ifdef __FP_FAST_FMA
#define LR_FUSES 1
#else
#define LR_FUSES 0
#endif

/* A kernel's text is compiled here for the host's threads, and kept as a string for the devices. */
#define LR_SOURCE(name, ...) static const char name[] = #__VA_ARGS__; __VA_ARGS__
#define LR_KERNEL static
#define LR_FUNCTION static __inline__
#define LR_GLOBAL
#define LR_LOCAL
#define LR_BOOL _Bool
#define LR_FLOAT(name) __builtin_##name##f
#define LR_DOUBLE(name) __builtin_##name
#define LR_CLASS(name) __builtin_##name
#define LR_ABS __builtin_labs
#define LR_INFINITY __builtin_inff
#define LR_NAN() __builtin_nanf("")
#define LR_INFINITE(type) __builtin_isinf_sign
#define LR_TALLY(kind, type, bins, at, value) __extension__({ \
    lr_bins *lr_own = (lr_bins *)(__UINTPTR_TYPE__)(bins); \
    const long lr_at = (at); \
    const type lr_value = (value); \
    const unsigned long lr_place = (unsigned long)(lr_at - lr_own->lr_first); \
    (void)(*(lr_place < (unsigned long)lr_own->lr_count ? (type *)lr_own->lr_memory + lr_place : (type *)lr_more_bins(lr_own, lr_at)) += lr_value); })
#define LR_ITEM(axis) 0
#define LR_SLOT 0
#define LR_ROW(table, row) ((char *const *)(table))[row]
#define LR_INDEPENDENT
#define LR_ONE_BY_ONE
