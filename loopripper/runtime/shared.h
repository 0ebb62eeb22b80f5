/* What the parts of the runtime share. */
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define MOST(a, b) ((a) > (b) ? (a) : (b))

enum { MOST_DEVICES = 16, MOST_SPARES = 32, MOST_BLOCKS = 4 * LR_MOST_ARRAYS, ALIGNMENT = 16, MIB = 1 << 20 };

/* Addresses in the host's memory. It is empty unless start < end. */
typedef struct {
    uintptr_t start, end;
} span;

/* A piece of a device's memory. */
typedef struct {
    void *handle;
    size_t bytes;
} buffer;

/* Devices come first, then the host's threads, then the other ranks. */
typedef struct {
    char name[200];
    enum { DEVICE, HOST, RANK } kind;
    int number, units, is_gpu, shares_memory, has_doubles, rounds_floats, is_broken;
    /* Only for comparing devices. */
    double power;
    /* `memory` is what may be used now. It falls below `most_memory` for a while when an allocation has failed. */
    size_t memory, most_memory, largest_buffer, allocated, host_alignment, widest_group[3];
    double time_of_shortage;
    buffer spares[MOST_SPARES];
    int spare_count;
    void *handle, *context;
} executor;

/* A copy of some host memory on a device. */
typedef struct {
    span held, dirty;
    buffer copy;
} block;

/* How a chunk uses an array, one of its rows, or a stretch of memory that several of those share. */
typedef struct use {
    span touched, written;
    /* Each mode that some touch has, and the bytes of a touch if all of them fill the array. */
    int modes;
    long filling;
    struct use *rows;
    long first_row, row_count, room;
    /* Once it is laid out. */
    int is_packed;
    size_t offset;
} use;

/* Stretches of host memory, one after another behind the tables of rows. `image` is as the host last knew it. */
typedef struct {
    use *pieces;
    long piece_count;
    size_t table_bytes, bytes;
    char *image;
    buffer copy;
} pack;

/* What one lane has done with one kernel. */
typedef struct {
    void *built, *built_alone;
    long launches, iterations, bytes;
    double seconds, computing;
    /* The iterations that one start of the kernel may have on a GPU, and the trip counts for which that was found. */
    double safe_points;
    long paced_trips[3];
    size_t last_group[3];
    /* The bins of each histogram that have been seen in use. */
    struct { long first, count; } bins[LR_MOST_ARRAYS];
} record;

/* One thread's way to an executor. A device that needs copies has two, so that one can compute while the other copies. */
typedef struct {
    executor *on;
    int number, is_second, block_count;
    void *queue;
    /* Between two waits, each block has one command at most, and the rest of a chunk a few. */
    void *events[2 * MOST_BLOCKS];
    int event_count;
    block blocks[MOST_BLOCKS];
    pack packed;
    /* Host memory through which all copies go. It is pinned if it has a handle. */
    char *staging;
    buffer pinned;
    /* Where copies are counted. */
    record *last;
} lane;

struct lr_state {
    int number;
    lr_kernel *next;
    record *records;
    struct remembered *footprints;
    double seconds;
};

/* One start of a kernel. Each of its groups, or on a CPU each work-item, has a slot for its results. */
typedef struct {
    lr_range range;
    size_t items[3], group[3], slots;
} grid;

typedef struct part {
    struct part *next;
    long first;
    _Alignas(ALIGNMENT) char sums[];
} part;

typedef struct {
    lr_kernel *kernel;
    const void *values;
    char *const *arrays;
    long trips[3];
    /* Whether chunks run side by side, and the arrays in which their writes may then interleave. */
    int is_split;
    unsigned entangled;
    /* Whether its data stays on the device afterwards, and whether the host repeats it for its arrays alone. */
    int is_kept, is_replay;
    /* Each chunk's reductions, in the order of the iterations. */
    part *parts;
} launch;

static pthread_mutex_t bookkeeping = PTHREAD_MUTEX_INITIALIZER;

/* Each device's lanes, then that of the host, then those of the other ranks. */
static lane *lanes, *host;
static int lane_count;

static record *record_of(const launch *job, const lane *own) { return &job->kernel->state->records[own->number]; }

static long divide_up(long count, long by) { return (count + by - 1) / by; }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* For when the program's data is neither as it was nor as it should be. */
static _Noreturn void fail(const char *what, const char *name, int code) {
    fprintf(stderr, "loopripper: error: %s on %s (error %d)\n", what, name, code);
    _exit(1);
}

static void *allocate(size_t count, size_t bytes) {
    void *memory = calloc(MOST(count, 1), MOST(bytes, 1));
    if (!memory)
        fail("out of memory", "the host", ENOMEM);
    return memory;
}

/* The first thing that kept work from a device. It is said once, by the launch that it concerns. */
static char problem[600], *build_log;

__attribute__((format(printf, 1, 2))) static int note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&bookkeeping);
    if (!*problem)
        vsnprintf(problem, sizeof problem, format, arguments);
    pthread_mutex_unlock(&bookkeeping);
    va_end(arguments);
    return 0;
}

/* Takes over the compiler's log, which may be null. */
static void note_build(const executor *device, int status, char *log) {
    note("%s cannot build the kernel (error %d)", device->name, status);
    if (!__sync_bool_compare_and_swap(&build_log, NULL, log))
        free(log);
}

static const char *setting(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

/* A thread that is not the program's must not take a signal that the program blocks, now or later. A fault stays with its thread. */
static void block_signals(sigset_t *before) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t set;
    sigfillset(&set);
    for (size_t at = 0; at < sizeof faults / sizeof *faults; at++)
        sigdelset(&set, faults[at]);
    pthread_sigmask(SIG_BLOCK, &set, before);
}

/* Some drivers call rand when they compile, and the program must still get its own numbers. */
static pthread_mutex_t numbers_turn = PTHREAD_MUTEX_INITIALIZER;

static char *borrow_numbers(void) {
    static int32_t own_numbers[32];
    pthread_mutex_lock(&numbers_turn);
    return initstate(1, (char *)own_numbers, sizeof own_numbers);
}

static void return_numbers(char *programs_numbers) {
    setstate(programs_numbers);
    pthread_mutex_unlock(&numbers_turn);
}

/* Looks up a function of a library, unless one has been missing already. */
#define FIND(library, table, name) (library = library && (*(void **)&table.name = dlsym(library, #name)) ? library : NULL)
