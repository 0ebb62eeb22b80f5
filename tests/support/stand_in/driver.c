/* A stand-in for CUDA's driver. It enforces the documented rules that a program could break, and runs kernels on the
 * host. It tells nothing of a real GPU's speed or arithmetic. FOLDER holds kernel.h, and the kernels that it builds.
 *
 *   STAND_IN_UNITS=2,80   its devices, by their multiprocessors     STAND_IN_ARCH=80, STAND_IN_DRIVER=12040
 *   STAND_IN_FREE=BYTES   what it says is free                      STAND_IN_LIMIT=BYTES  what can really be allocated
 *   STAND_IN_FAIL=N       the Nth copy or kernel stops half-way, and the device is lost
 *   STAND_IN_LOG=FILE     gets a line for each module, allocation, copy and launch */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { NO_MEMORY = 2, NO_BINARY = 209, BAD_PTX_VERSION = 222, TIMED_OUT = 702, MOST = 4096 };
#define ARENA (1UL << 36)
#define LOG(...) (log_file ? fprintf(log_file, __VA_ARGS__) : 0)

typedef struct { int count; size_t total; struct { char *start; size_t bytes; } all[MOST]; } regions;
typedef struct { int units, error; } context;
typedef struct { void (*entry)(void **, unsigned long *); context *in; } function;

static regions on_device, pinned;
static context contexts[8];
static _Thread_local context *current_context;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static char *arena;
static size_t arena_used;
static int device_count;
static FILE *log_file;

static long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }

static void require(int holds, const char *rule) {
    if (!holds)
        fprintf(stderr, "stand-in: this rule is broken: %s\n", rule), abort();
}

static int is_inside(const regions *own, const char *start, size_t bytes) {
    for (int at = own->count - 1; at >= 0; at--)
        if (own->all[at].start <= start && start + bytes <= own->all[at].start + own->all[at].bytes)
            return 1;
    return 0;
}

static void add_region(regions *own, char *start, size_t bytes) {
    require(bytes && own->count < MOST, "an allocation is not empty");
    own->all[own->count].start = start, own->all[own->count++].bytes = bytes, own->total += bytes;
}

static void remove_region(regions *own, char *start) {
    int at = 0;
    while (at < own->count && own->all[at].start != start)
        at++;
    require(at < own->count, "what is freed was allocated");
    own->total -= own->all[at].bytes, own->all[at] = own->all[--own->count];
}

#include "threads.c"

/* A copy or a launch. It waits in its stream until something makes it run. */
typedef struct command {
    struct command *next;
    char *to, *from, *staged;
    size_t bytes;
    function *kernel;
    place grid, block;
    void *arguments[32];
    char values[4096];
} command;
typedef struct { context *in; command *first; } stream;

/* Every call but the first few needs a current context. An error of a kernel stays with that. */
static int enter(void) {
    require(current_context != NULL, "a thread has a current context");
    pthread_mutex_lock(&turn);
    return current_context->error;
}

static int leave(int status) { return pthread_mutex_unlock(&turn), status; }

static void run(command *it) {
    static long count;
    int fails = ++count == setting("STAND_IN_FAIL", 0);
    if (it->kernel) {
        unsigned blocks = it->grid.x * it->grid.y * it->grid.z;
        gridDim = it->grid, blockDim = it->block, entry = it->kernel->entry, arguments = it->arguments;
        memset(first_reads, 0, sizeof first_reads);
        for (unsigned at = fails ? blocks / 2 : blocks; at--;)
            blockIdx = place_of(at, gridDim), run_block();
        LOG("launch grid=%u,%u,%u block=%u,%u,%u", gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z);
        LOG(" reads=%td,%td,%td\n", first_reads[1] - first_reads[0], first_reads[2] - first_reads[0], first_reads[3] - first_reads[0]);
    } else {
        for (char *end = it->to; end; end = end == it->to ? it->from : NULL)
            require(end < arena || end >= arena + ARENA || is_inside(&on_device, end, it->bytes), "a copy stays in its allocation");
        memcpy(it->to, it->from, it->bytes), memset(it->to, 0x5a, fails ? it->bytes / 2 : 0);
    }
    current_context->error = fails ? TIMED_OUT : 0;
}

static int drain(stream *own) {
    require(own->in == current_context, "a stream is used in its own context");
    for (command *it; (it = own->first); free(it->staged), free(it)) {
        own->first = it->next;
        if (!current_context->error)
            run(it);
    }
    return current_context->error;
}

static command *enqueue(stream *own) {
    command **end = &own->first;
    require(own->in == current_context, "a stream is used in its own context");
    while (*end)
        end = &(*end)->next;
    return *end = calloc(1, sizeof **end);
}

int cuInit(unsigned flags) {
    arena = mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (char *rest = getenv("STAND_IN_UNITS") ?: "2"; *rest; rest += *rest == ',')
        contexts[device_count++].units = strtol(rest, &rest, 10);
    log_file = getenv("STAND_IN_LOG") ? fopen(getenv("STAND_IN_LOG"), "w") : NULL;
    /* Kernels call into this library. */
    return flags || arena == MAP_FAILED || !dlopen(FOLDER "/libcuda.so.1", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

int cuDriverGetVersion(int *version) { return *version = setting("STAND_IN_DRIVER", 12040), 0; }
int cuDeviceGetCount(int *count) { return require(arena != NULL, "cuInit comes first"), *count = device_count, 0; }
int cuDeviceGet(int *device, int number) { return *device = number, 0; }
int cuDeviceGetName(char *name, int room, int device) { return snprintf(name, room, "Stand-in %d", contexts[device].units), 0; }
int cuDeviceTotalMem_v2(size_t *total) { return *total = 1 << 30, 0; }
int cuDevicePrimaryCtxRetain(context **made, int device) { return *made = &contexts[device], 0; }
int cuCtxSetCurrent(context *it) { return current_context = it, 0; }
int cuFuncGetAttribute(int *value) { return *value = MOST_THREADS, leave(enter()); }
int cuStreamSynchronize(stream *own) { return enter(), leave(drain(own)); }

int cuDeviceGetAttribute(int *value, int what, int device) {
    int architecture = setting("STAND_IN_ARCH", 80);
    return *value = what == 16 ? contexts[device].units : what == 75 ? architecture / 10 : what == 76 ? architecture % 10 : 1000, 0;
}

int cuMemGetInfo_v2(size_t *unused, size_t *total) {
    int status = enter();
    *unused = setting("STAND_IN_FREE", 1 << 30) - on_device.total, cuDeviceTotalMem_v2(total);
    return leave(status);
}

int cuStreamCreate(stream **made) {
    int status = enter();
    *made = calloc(1, sizeof **made), (*made)->in = current_context;
    return leave(status);
}

int cuModuleLoadData(char **module, const char *image) {
    int status = enter(), is_native, architecture, version, own = setting("STAND_IN_ARCH", 80), driver = setting("STAND_IN_DRIVER", 12040);
    /* What the real NVRTC has made cannot run here. */
    if (sscanf(image, "// %d %d %d", &is_native, &architecture, &version) != 3) {
        const char *target = strstr(image, ".target ");
        LOG("module %.*s\n", target ? (int)strcspn(target, "\n") : 3, target ? target : image + 1);
        return leave(NO_BINARY);
    }
    if (architecture > own || (is_native && (architecture / 10 != own / 10 || version / 1000 > driver / 1000)))
        status = NO_BINARY;
    if (!is_native && version > driver)
        status = BAD_PTX_VERSION;
    LOG("module %s_%d version=%d\n", is_native ? "sm" : "compute", architecture, version);
    *module = strdup(strchr(image, '\n'));
    return leave(status);
}

int cuModuleGetFunction(function **made, const char *module, const char *name) {
    int status = enter();
    unsigned long hash = 0;
    char path[1000], line[4000];
    for (const char *at = module; *at; at++)
        hash = hash * 1099511628211 + *at;
    sprintf(path, FOLDER "/%lx.so", hash);
    if (access(path, R_OK) != 0) {
        sprintf(line, "set -e; new='%s'.$$; g++ -std=c++20 -w -fpermissive -Wno-narrowing -fPIC -fno-exceptions -fsanitize=thread -ffp-contract=off -include '" FOLDER "/kernel.h' -x c++ -c - -o \"$new.o\";"
                "ld -shared \"$new.o\" -o \"$new\"; rm \"$new.o\"; mv \"$new\" '%s'", path, path);
        FILE *compiler = popen(line, "w");
        fprintf(compiler, "%s\nSTAND_IN_ENTRY(%s)\n", module, name);
        require(pclose(compiler) == 0, "a kernel is C++");
    }
    void *library = dlopen(path, RTLD_NOW);
    require(library != NULL, library ? "" : dlerror());
    *made = malloc(sizeof **made), **made = (function){dlsym(library, "stand_in_entry"), current_context};
    return leave(status);
}

/* New memory holds rubbish, and no address is used twice. */
int cuMemAlloc_v2(char **made, size_t bytes) {
    int status = enter();
    if (status || on_device.total + bytes > (size_t)setting("STAND_IN_LIMIT", setting("STAND_IN_FREE", 1 << 30)))
        return leave(status ? status : NO_MEMORY);
    add_region(&on_device, *made = memset(arena + arena_used, 0xa5, bytes), bytes);
    arena_used += (bytes + 4095) / 256 * 256;
    return LOG("allocate %zu\n", bytes), leave(0);
}

int cuMemHostAlloc(char **made, size_t bytes) {
    int status = enter();
    if (!status)
        add_region(&pinned, *made = malloc(bytes), bytes);
    return leave(status);
}

int cuMemFree_v2(char *start) { return enter(), remove_region(&on_device, start), leave(0); }
int cuMemFreeHost(char *start) { return enter(), remove_region(&pinned, start), free(start), leave(0); }

/* Pageable memory is read before the call returns, and a copy into it waits. Pinned memory is used later. */
static int copy(char *to, char *from, size_t bytes, stream *own, char *on_host) {
    int status = enter(), is_pageable = on_host && !is_inside(&pinned, on_host, bytes);
    require(is_inside(&on_device, on_host == to ? from : to, bytes), "a copy has the device's memory at one end");
    command *it = enqueue(own);
    it->to = to, it->from = from, it->bytes = bytes;
    if (is_pageable && on_host == from)
        it->from = it->staged = memcpy(malloc(bytes), from, bytes);
    LOG("copy %s %zu stream=%p\n", !on_host ? "within" : is_pageable ? "pageable" : "pinned", bytes, (void *)own);
    return leave(is_pageable && on_host == to ? drain(own) : status);
}

int cuMemcpyHtoDAsync_v2(char *to, char *from, size_t bytes, stream *own) { return copy(to, from, bytes, own, from); }
int cuMemcpyDtoHAsync_v2(char *to, char *from, size_t bytes, stream *own) { return copy(to, from, bytes, own, to); }
int cuMemcpyDtoDAsync_v2(char *to, char *from, size_t bytes, stream *own) { return copy(to, from, bytes, own, NULL); }

int cuLaunchKernel(function *kernel, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth, unsigned shared,
                   stream *own, void **given, void **extra) {
    int status = enter();
    unsigned long sizes[32] = {0}, used = 0;
    require(kernel->in == current_context && !shared && !extra, "a kernel is launched in its own context");
    require(x && y && z && x < 1u << 31 && y <= 65535 && z <= 65535, "a grid is within its limits");
    require(width && height && depth && depth <= 64 && width * height * depth <= MOST_THREADS, "a block is within its limits");
    command *it = enqueue(own);
    it->kernel = kernel, it->grid = (place){x, y, z}, it->block = (place){width, height, depth};
    kernel->entry(NULL, sizes);
    for (int at = 0; sizes[at]; used += (sizes[at++] + 7) / 8 * 8) {
        require(used + sizes[at] <= sizeof it->values, "the parameters have at most 4096 bytes");
        it->arguments[at] = memcpy(it->values + used, given[at], sizes[at]);
    }
    return leave(status);
}
