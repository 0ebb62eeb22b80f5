/* Histograms: arrays that a kernel only adds to, at places that depend on the data.
 *
 * Which bins it uses cannot be known beforehand. Each thread or device adds to zeroed copies of a window of them, which
 * are then added to the array. A thread widens its window as it goes. A device says what it missed, and starts again. */

enum { FEWEST_BINS = 1024, MOST_REPLICAS = 64, REPLICA_BYTES = MIB / 4, MOST_BIN_BYTES = 64 * MIB };

/* As `lr_window` in device.h. */
typedef struct {
    long first, count, replicas;
    int least, most;
} window;

static const lr_histogram *histogram_of(const launch *job, int array) {
    const lr_kernel *kernel = job->kernel;
    return kernel->flags & LR_TALLIES && kernel->lr_histograms[array].lr_bytes ? &kernel->lr_histograms[array] : NULL;
}

/* A copy of a narrower bin is an `int`. */
static size_t copy_bytes(const lr_histogram *kind) { return MOST(kind->lr_bytes, 4); }

/* The bits of what changes no sum: 0, or -0.0. */
static uint64_t zero_of(const lr_histogram *kind) { return kind->lr_is_floating ? 1UL << (8 * kind->lr_bytes - 1) : 0; }

static void clear_bins(const lr_histogram *kind, void *copies, long count) {
    for (long at = 0; at < count; at++)
        if (copy_bytes(kind) == 4)
            ((uint32_t *)copies)[at] = zero_of(kind);
        else
            ((uint64_t *)copies)[at] = zero_of(kind);
}

#define ADD_TO(type, bin, amount) do { \
    type old, new; \
    __atomic_load((type *)(bin), &old, __ATOMIC_RELAXED); \
    do \
        new = old + (amount); \
    while (!__atomic_compare_exchange((type *)(bin), &old, &new, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)); \
} while (0)

/* A bin that has got nothing is not touched, so a window may reach beyond the array. */
static void add_bins(const lr_histogram *kind, char *array, long first, const char *copies, long count) {
    for (long at = 0; array && at < count; at++) {
        union { uint64_t wide; uint32_t narrow; double twice; float single; } got;
        char *bin = (char *)((uintptr_t)array + (first + at) * kind->lr_bytes);
        int is_wide = kind->lr_bytes == 8;
        if (is_wide)
            memcpy(&got, copies + 8 * at, 8);
        else
            memcpy(&got, copies + 4 * at, 4);
        if ((is_wide ? got.wide : got.narrow) == zero_of(kind))
            continue;
        if (kind->lr_is_floating && is_wide)
            ADD_TO(double, bin, got.twice);
        else if (kind->lr_is_floating)
            ADD_TO(float, bin, got.single);
        else if (is_wide)
            ADD_TO(uint64_t, bin, got.wide);
        else if (kind->lr_bytes == 4)
            ADD_TO(uint32_t, bin, got.narrow);
        else if (kind->lr_bytes == 2)
            ADD_TO(uint16_t, bin, got.narrow);
        else
            ADD_TO(uint8_t, bin, got.narrow);
    }
}

/* Makes a window hold these bins too, with room to spare. */
static void widen(long *first, long *count, long least, long most) {
    long end = *first + *count;
    *first = least < *first ? least - (end - least) / 2 : *first;
    *count = (most >= end ? most + 1 + (most - *first) / 2 : end) - *first;
}

/* One of the host's threads has this in the array's place. A bin far from all others goes through `stray`. */
typedef struct {
    lr_bins near;
    const lr_histogram *kind;
    char *array;
    long stray_at;
    char *stray;
} thread_bins;

static void open_bins(thread_bins *own, const lr_histogram *kind, char *array) {
    *own = (thread_bins){.kind = kind, .array = array, .stray = allocate(1, 8)};
    clear_bins(kind, own->stray, 1);
}

static void close_bins(thread_bins *own) {
    add_bins(own->kind, own->array, own->near.lr_first, own->near.lr_memory, own->near.lr_count);
    add_bins(own->kind, own->array, own->stray_at, own->stray, 1);
    free(own->near.lr_memory), free(own->stray);
}

void *lr_more_bins(lr_bins *near, long at) {
    thread_bins *own = (thread_bins *)near;
    size_t bytes = copy_bytes(own->kind);
    long first = near->lr_first, count = MOST(near->lr_count, FEWEST_BINS);
    widen(&first, &count, at, at);
    char *memory = count <= (long)(MOST_BIN_BYTES / bytes) ? malloc(count * bytes) : NULL;
    if (!memory) {
        add_bins(own->kind, own->array, own->stray_at, own->stray, 1), clear_bins(own->kind, own->stray, 1);
        own->stray_at = at;
        return own->stray;
    }
    clear_bins(own->kind, memory, count);
    if (near->lr_count)
        memcpy(memory + (near->lr_first - first) * bytes, near->lr_memory, near->lr_count * bytes);
    free(near->lr_memory);
    *near = (lr_bins){first, count, memory};
    return memory + (at - first) * bytes;
}

/* The window that a device starts with. A GPU's groups share a few replicas, and a CPU's work-items have one each. */
static window window_for(const lane *own, const lr_histogram *kind, int array, long slots) {
    const executor *on = own->on;
    window it = {own->last->bins[array].first, own->last->bins[array].count, on->is_gpu ? MOST_REPLICAS : slots, INT_MAX, INT_MIN};
    it.count = it.count ? it.count : kind->lr_length ? kind->lr_length : FEWEST_BINS;
    while (on->is_gpu && it.replicas > 1 && it.replicas * it.count * copy_bytes(kind) > LEAST(REPLICA_BYTES, on->memory / 16))
        it.replicas /= 2;
    return it;
}

static size_t bytes_of_window(const window *it, const lr_histogram *kind) { return sizeof *it + it->replicas * it->count * copy_bytes(kind); }
