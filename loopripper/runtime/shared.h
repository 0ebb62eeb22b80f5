/* What the parts of the runtime share. */
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define MOST(a, b) ((a) > (b) ? (a) : (b))

enum { MOST_DEVICES = 16, GROUP = 64, ALIGNMENT = 16 };

/* Addresses in the host's memory. It is empty unless start < end. */
typedef struct {
    uintptr_t start, end;
} span;

/* Devices come first, then the host's threads, then the other ranks. */
typedef struct {
    char name[200];
    enum { DEVICE, HOST, RANK } kind;
    int number, units, is_gpu, shares_memory, has_doubles, rounds_floats, is_broken;
    size_t memory, largest_buffer;
    void *handle, *context;
} executor;

/* A copy of some host memory on a device. */
typedef struct {
    span held, dirty;
    void *buffer;
} block;

/* One thread's way to an executor. A device that needs copies has two, so that one can compute while the other copies. */
typedef struct {
    executor *on;
    int number, is_second, block_count;
    void *queue;
    block blocks[4 * LR_MOST_ARRAYS];
} lane;

/* What one lane has done with one kernel. */
typedef struct {
    void *built;
    long launches, iterations;
    double seconds;
} record;

struct lr_state {
    int number;
    lr_kernel *next;
    record *records;
    double seconds;
};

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
    /* Each chunk's reductions, in the order of the iterations. */
    part *parts;
} launch;

static pthread_mutex_t bookkeeping = PTHREAD_MUTEX_INITIALIZER;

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
static char problem[600];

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

/* Looks up a function of a library, unless one has been missing already. */
#define FIND(library, table, name) (library = library && (*(void **)&table.name = dlsym(library, #name)) ? library : NULL)

/* Built kernels are kept in the user's own cache. Returns 0 if there is no such folder. */
static int cache_path(char *path, size_t room, const char *const *keys, int count) {
    unsigned long hashes[2] = {14695981039346656037UL, 0};
    for (int at = 0; at < count; at++)
        for (const char *byte = keys[at]; *byte; byte++) {
            hashes[0] = (hashes[0] ^ (unsigned char)*byte) * 1099511628211UL;
            hashes[1] = hashes[1] * 6364136223846793005UL + (hashes[0] >> 32);
        }
    const char *given = setting("XDG_CACHE_HOME", NULL), *home = setting("HOME", NULL);
    struct stat folder;
    if ((!given && !home) || snprintf(path, room, "%s%s", given ? given : home, given ? "" : "/.cache") > (int)room - 80)
        return 0;
    mkdir(path, 0700);
    mkdir(strcat(path, "/bfca"), 0700);
    if (stat(path, &folder) != 0 || folder.st_uid != geteuid() || folder.st_mode & 022)
        return 0;
    sprintf(path + strlen(path), "/%016lx%016lx", hashes[0], hashes[1]);
    return 1;
}

static unsigned long checksum(const char *bytes, size_t size) {
    unsigned long sum = size;
    while (size--)
        sum = sum * 1099511628211UL + (unsigned char)*bytes++;
    return sum;
}

/* An entry starts with its checksum, since a driver may crash on a damaged one. */
static char *cache_read(const char *path, size_t *size) {
    FILE *file = fopen(path, "rbe");
    struct stat facts;
    unsigned long sum;
    char *bytes = NULL;
    if (file && fstat(fileno(file), &facts) == 0 && fread(&sum, sizeof sum, 1, file) == 1) {
        bytes = allocate(*size = facts.st_size - sizeof sum, 1);
        if (fread(bytes, 1, *size, file) != *size || checksum(bytes, *size) != sum)
            free(bytes), bytes = NULL;
    }
    if (file)
        fclose(file);
    return bytes;
}

static void cache_write(const char *path, const char *bytes, size_t size) {
    char partial[PATH_MAX + 8];
    unsigned long sum = checksum(bytes, size);
    sprintf(partial, "%s.XXXXXX", path);
    int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0)
        return;
    int is_whole = write(file, &sum, sizeof sum) == sizeof sum && write(file, bytes, size) == (ssize_t)size;
    if (close(file) != 0 || !is_whole || rename(partial, path) != 0)
        unlink(partial);
}
