/* Finds the dependences that a run really has.

   The clock ticks when any iteration starts. Each piece of the program's memory has a cell with the
   stamps (tick and place) of its last write and of some reads since. An access depends on a stamp
   if that lies in an earlier iteration of a loop that is still running: the carrier. Only the main
   thread is traced. When memory for cells runs out, tracing stops and says so. */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

typedef unsigned long long word;

enum { FLOW, ANTI, OUTPUT };
enum { READS = 1, WRITES = 2 };
enum { PLACE_BITS = 24, KEPT_READS = 7, PAGE_BITS = 12, TABLE_BITS = 18, MOST_FRAMES = 1 << 16, MOST_RUNS = 1 << 24 };
#define MOST_SHADOW_BYTES (4ULL << 30)
#define CHUNK_BYTES (64ULL << 20)

struct cell {
    word write, reads[KEPT_READS];
};

/* A cell covers 1 << shift bytes: as many as no access has told apart yet. */
struct page {
    struct cell *cells;
    int shift;
};

/* Iterations that started at evenly spaced ticks. A regular loop needs only one. */
struct run {
    word first_tick, stride, first_iteration;
};

struct frame {
    long loop;
    word first_tick, tick, iteration;
    struct run *first_run, *last_run;
};

struct dependence {
    word loop_plus_one, kind, source, sink, iterations, min_distance, max_distance, last_tick;
};

extern volatile long long __bfca_shared[];
extern __thread int __bfca_is_observed;

static struct page *directory[1 << TABLE_BITS];
static struct frame frames[MOST_FRAMES];
static struct run runs[MOST_RUNS];
static long depth;
static word ticks;

static void give_up(void)
{
    __bfca_shared[INCOMPLETE] = 1;
    __bfca_is_observed = 0;
}

static void *allocate(word bytes)
{
    static char *next;
    static word left, total;
    if (bytes > left) {
        int saved = errno;
        total += CHUNK_BYTES;
        next = total > MOST_SHADOW_BYTES
            ? MAP_FAILED
            : mmap(0, CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        errno = saved;
        if (next == MAP_FAILED)
            return give_up(), NULL;
        left = CHUNK_BYTES;
    }
    left -= bytes;
    return next + left;
}

long __bfca_depth(void)
{
    return depth;
}

void __bfca_leave(long level)
{
    if (__bfca_is_observed && level < depth)
        depth = level;
}

/* An iteration of `loop` starts, with `level` loops around it. */
void __bfca_iterate(long level, long loop)
{
    if (!__bfca_is_observed)
        return;
    if (level > depth)
        level = depth;
    struct frame *frame = &frames[level];
    struct run *run = level < depth ? frame->last_run : level ? frame[-1].last_run : runs;
    if (level + 1 == MOST_FRAMES || run + 1 == runs + MOST_RUNS)
        return give_up();
    ticks++;
    if (level == depth || frame->loop != loop) {
        *++run = (struct run){ticks, 0, 0};
        *frame = (struct frame){loop, ticks, ticks, 0, run, run};
    } else {
        frame->iteration++;
        if (!run->stride)
            run->stride = ticks - frame->tick;
        else if (run->stride != ticks - frame->tick)
            *++frame->last_run = (struct run){ticks, 0, frame->iteration};
        frame->tick = ticks;
    }
    depth = level + 1;
}

static word iteration_at(const struct frame *frame, word tick)
{
    const struct run *low = frame->first_run, *high = frame->last_run;
    while (low < high) {
        const struct run *middle = high - (high - low) / 2;
        if (middle->first_tick <= tick)
            low = middle;
        else
            high = middle - 1;
    }
    word iteration = low->first_iteration + (low->stride ? (tick - low->first_tick) / low->stride : 0);
    /* The last iteration of a run may be longer than its stride. */
    return low < frame->last_run && iteration >= low[1].first_iteration ? low[1].first_iteration - 1 : iteration;
}

/* The level of the loop that has started an iteration since `stamp`, or -1. */
static long carrier_of(word stamp)
{
    word tick = stamp >> PLACE_BITS;
    if (tick < frames[0].first_tick)
        return -1;
    long level = depth - 1;
    while (tick < frames[level].first_tick)
        level--;
    return tick < frames[level].tick ? level : -1;
}

static word place_of(word stamp)
{
    return stamp & ((1 << PLACE_BITS) - 1);
}

static struct dependence *dependence_for(struct dependence key)
{
    static long used;
    struct dependence *table = (struct dependence *)&__bfca_shared[RESULTS];
    word hash = ((key.loop_plus_one * 3 + key.kind) << 44 ^ key.source << 22 ^ key.sink) * 0x9e3779b97f4a7c15ULL;
    for (word at = hash >> 40;; at++) {
        struct dependence *found = &table[at % DEPENDENCES];
        if (!found->loop_plus_one) {
            if (++used > DEPENDENCES / 4 * 3)
                return give_up(), NULL;
            *found = key;
        }
        if (found->loop_plus_one == key.loop_plus_one && found->kind == key.kind && found->source == key.source
            && found->sink == key.sink)
            return found;
    }
}

static void depend(word kind, word stamp, word sink, long floor)
{
    long level = carrier_of(stamp);
    if (level < floor)
        return;
    const struct frame *frame = &frames[level];
    word distance = frame->iteration - iteration_at(frame, stamp >> PLACE_BITS);
    struct dependence *found =
        dependence_for((struct dependence){frame->loop + 1, kind, place_of(stamp), sink, 0, distance, distance, 0});
    if (!found)
        return;
    found->iterations += found->last_tick != frame->tick;
    found->last_tick = frame->tick;
    if (distance < found->min_distance)
        found->min_distance = distance;
    if (distance > found->max_distance)
        found->max_distance = distance;
}

/* Reads are kept newest first. Of those at one place, the newest for each carrier says all that
   a later write needs to know. */
static void read_cell(struct cell *cell, word place, long floor)
{
    word moving = ticks << PLACE_BITS | place;
    if (cell->reads[0] == moving)
        return;
    depend(FLOW, cell->write, place, floor);
    long last_carrier = -1;
    for (int at = 0; at < KEPT_READS; at++) {
        word older = cell->reads[at];
        cell->reads[at] = moving;
        if (!older)
            return;
        if (place_of(older) == place) {
            long carrier = carrier_of(older);
            if (carrier < 0 || carrier == last_carrier)
                return;
            last_carrier = carrier;
        }
        moving = older;
    }
}

static void write_cell(struct cell *cell, word place, long floor)
{
    depend(OUTPUT, cell->write, place, floor);
    for (int at = 0; at < KEPT_READS && cell->reads[at]; at++) {
        depend(ANTI, cell->reads[at], place, floor);
        cell->reads[at] = 0;
    }
    cell->write = ticks << PLACE_BITS | place;
}

/* The page of `address` with cells no larger than 1 << shift, or null. */
static struct page *page_of(word address, int shift, int create)
{
    struct page **table = &directory[(address >> (PAGE_BITS + TABLE_BITS)) % (1 << TABLE_BITS)];
    if (!*table && !(create && (*table = allocate(sizeof **table << TABLE_BITS))))
        return NULL;
    struct page *page = &(*table)[(address >> PAGE_BITS) % (1 << TABLE_BITS)];
    if (page->cells ? page->shift <= shift : !create)
        return page->cells ? page : NULL;
    struct cell *finer = allocate(sizeof *finer << (PAGE_BITS - shift));
    if (!finer)
        return NULL;
    for (int at = 0; page->cells && at < 1 << (PAGE_BITS - shift); at++)
        finer[at] = page->cells[at >> (page->shift - shift)];
    *page = (struct page){finer, shift};
    return page;
}

/* `how` is READS, WRITES or both; 0 forgets the memory's history. Loops below level `floor` were
   running before the variable began to live, so they carry nothing through it. */
void __bfca_access(const volatile void *start, size_t bytes, int how, long place, long floor)
{
    if (!__bfca_is_observed || !depth)
        return;
    word address = (uintptr_t)start, end = address + bytes, page_bytes = 1 << PAGE_BITS;
    int shift = __builtin_ctzll(address | bytes | 8);
    while (address < end && __bfca_is_observed) {
        word page_end = (address | (page_bytes - 1)) + 1;
        struct page *page = page_of(address, shift, how);
        for (; page && address < end && address < page_end; address += 1 << page->shift) {
            struct cell *cell = &page->cells[address % page_bytes >> page->shift];
            if (how & READS)
                read_cell(cell, place, floor);
            if (how & WRITES)
                write_cell(cell, place, floor);
            if (!how)
                *cell = (struct cell){0};
        }
        address = page_end;
    }
}

void __bfca_free(void *block)
{
    if (block)
        __bfca_access(block, malloc_usable_size(block), 0, 0, 0);
    free(block);
}

void *__bfca_realloc(void *block, size_t bytes)
{
    uintptr_t before = (uintptr_t)block;
    size_t had = block ? malloc_usable_size(block) : 0;
    void *after = realloc(block, bytes);
    size_t kept = (uintptr_t)after == before && after ? malloc_usable_size(after) : 0;
    if ((after || !bytes) && kept < had)
        __bfca_access((void *)(before + kept), had - kept, 0, 0, 0);
    return after;
}
