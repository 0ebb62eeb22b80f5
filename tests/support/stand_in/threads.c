/* Runs a grid for driver.c. The threads of a block take turns, from barrier to barrier, the last one first. */
#include <ucontext.h>

enum { STACK = 1 << 17, MOST_THREADS = 1024, TRACED = 4 };

typedef struct { unsigned x, y, z; } place;
place threadIdx, blockIdx, blockDim, gridDim;

static ucontext_t scheduler, threads[MOST_THREADS];
static char stacks[MOST_THREADS][STACK], has_ended[MOST_THREADS];
static int current;
static void (*entry)(void **, unsigned long *);
static void **arguments;
/* What the first threads of the first block read first from the device's memory. */
static char *first_reads[TRACED];

void __syncthreads(void) { swapcontext(&threads[current], &scheduler); }

static void run_thread(void) { entry(arguments, NULL), has_ended[current] = 1; }

static place place_of(unsigned number, place size) { return (place){number % size.x, number / size.x % size.y, number / size.x / size.y}; }

static void run_block(void) {
    volatile int count = blockDim.x * blockDim.y * blockDim.z, ended = 0;
    for (int at = 0; at < count; at++) {
        getcontext(&threads[at]);
        threads[at].uc_stack = (stack_t){.ss_sp = stacks[at], .ss_size = STACK}, threads[at].uc_link = &scheduler;
        makecontext(&threads[at], run_thread, 0), has_ended[at] = 0;
    }
    while (!ended) {
        for (current = count - 1; current >= 0; current--)
            threadIdx = place_of(current, blockDim), swapcontext(&scheduler, &threads[current]), ended += has_ended[current];
        require(!ended || ended == count, "all threads of a block reach each barrier");
    }
}

/* Kernels are built with -fsanitize=thread, which has them call these. */
static void touch(char *address, size_t bytes, int is_read) {
    if (address < arena || address >= arena + ARENA)
        return;
    require(is_inside(&on_device, address, bytes) && (size_t)address % (bytes > 8 ? 1 : bytes) == 0, "a kernel's access is allocated and aligned");
    if (is_read && current < TRACED && !blockIdx.x && !blockIdx.y && !blockIdx.z && !first_reads[current])
        first_reads[current] = address;
}
#define HOOKS(bytes) void __tsan_read##bytes(char *at) { touch(at, bytes, 1); } void __tsan_write##bytes(char *at) { touch(at, bytes, 0); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_read_range(char *at, size_t bytes) { touch(at, bytes > 8 ? bytes : 1, 1); }
void __tsan_write_range(char *at, size_t bytes) { touch(at, bytes > 8 ? bytes : 1, 0); }
void __tsan_init(void) {}
void __tsan_func_entry(void) {}
void __tsan_func_exit(void) {}
