//# What the dry runs of a file share. The analysis writes the functions that call it, and says why its answer is right.

//@ bookkeeping
#ifndef BFCA_DRY
#define BFCA_DRY
/* bfca: a dry run goes through a loop's first iteration without doing it, and notes which bytes that would touch. */
struct bfca_dry_array {
    unsigned long base, width;     /* it moves by `width` bytes in each iteration */
    long step;                     /* the same, with its sign */
    unsigned long low[2], high[2]; /* around all that is touched, and around what is written */
    unsigned long period;          /* all that is touched lies in the first step, or a multiple of so many steps from it */
};
struct bfca_dry_pointer { unsigned long at; struct bfca_dry_array *array; }; /* an iteration's own memory has no array */
struct bfca_dry { long trips; int failed, count; unsigned long owned; struct bfca_dry_array arrays[64]; struct bfca_dry_pointer variables[16]; };

static __inline__ struct bfca_dry_pointer bfca_dry_null(void)
{
    struct bfca_dry_pointer pointer = {0, 0};
    return pointer;
}

static __inline__ struct bfca_dry_pointer bfca_dry_at(struct bfca_dry_pointer pointer, unsigned long count, long size)
{
    pointer.at += count * size;
    return pointer;
}

/* bfca: new memory, at a made-up address. */
static __inline__ struct bfca_dry_pointer bfca_dry_own(struct bfca_dry *run, double size)
{
    struct bfca_dry_pointer pointer = {0, 0};
    run->failed |= size > 1e9 || ++run->owned >> 28;
    pointer.at = (unsigned long)(1ULL << 62 | (unsigned long long)run->owned << 32 | 1ULL << 31);
    return pointer;
}

/* bfca: shared memory, which each iteration finds `step` bytes further on. */
__attribute__((__unused__))
static struct bfca_dry_pointer bfca_dry_shared(struct bfca_dry *run, unsigned long base, long step)
{
    struct bfca_dry_array *array = run->arrays, fresh = {0, 0, 0, {~0UL, ~0UL}, {0, 0}, 0};
    struct bfca_dry_pointer pointer = {0, 0};
    while (array < run->arrays + run->count && (array->base != base || array->step != step))
        array++;
    if (array == run->arrays + 64) {
        run->failed = 1;
        return pointer;
    }
    if (array == run->arrays + run->count) {
        fresh.base = base, fresh.step = step, fresh.width = step < 0 ? -step : step;
        run->arrays[run->count++] = fresh;
    }
    pointer.at = base, pointer.array = array;
    return pointer;
}

/* bfca: notes bytes beyond an array's first step, such as those of a column. */
__attribute__((__unused__))
static void bfca_dry_stray(struct bfca_dry_array *array, long offset, unsigned long size)
{
    long width = array->width, steps = offset / width - (offset % width < 0);
    unsigned long other = offset - steps * width + size > array->width ? 1 : steps < 0 ? -steps : steps;
    while (array->period) {
        unsigned long rest = other % array->period;
        other = array->period, array->period = rest;
    }
    array->period = other;
}

static __inline__ void bfca_dry_touch(struct bfca_dry_pointer pointer, unsigned long size, int writes)
{
    struct bfca_dry_array *array = pointer.array;
    if (!array || !size)
        return;
    for (; writes >= 0; writes--) {
        if (pointer.at < array->low[writes])
            array->low[writes] = pointer.at;
        if (pointer.at + size > array->high[writes])
            array->high[writes] = pointer.at + size;
    }
    if (array->width && (pointer.at < array->base || pointer.at + size > array->base + array->width) && array->period != 1)
        bfca_dry_stray(array, pointer.at - array->base, size);
}

static __inline__ void bfca_dry_read(struct bfca_dry_pointer pointer, unsigned long size) { bfca_dry_touch(pointer, size, 0); }
static __inline__ void bfca_dry_write(struct bfca_dry_pointer pointer, unsigned long size) { bfca_dry_touch(pointer, size, 1); }

/* bfca: really reads a number or a pointer, unless the iteration would have changed it by now. */
static __inline__ unsigned long bfca_dry_load(struct bfca_dry *run, struct bfca_dry_pointer pointer, unsigned long size)
{
    union { unsigned char one; unsigned short two; unsigned four; unsigned long eight; } value = {0};
    int each;
    for (each = 0; each < run->count; each++)
        run->failed |= pointer.at < run->arrays[each].high[1] && pointer.at + size > run->arrays[each].low[1];
    run->failed |= !pointer.array;
    if (run->failed)
        return 0;
    bfca_dry_read(pointer, size);
    __builtin_memcpy(&value, (const void *)pointer.at, size);
    return size == 1 ? value.one : size == 2 ? value.two : size == 4 ? value.four : value.eight;
}

/* bfca: the bytes from one pointer to another. All iterations must agree on whether there are any (0), on their sign (1), or on their number (2). */
static __inline__ long bfca_dry_distance(struct bfca_dry *run, struct bfca_dry_pointer to, struct bfca_dry_pointer from, int needed)
{
    long first = to.at - from.at, last = first;
    if (to.array && from.array)
        last = first + ((unsigned long)to.array->step - from.array->step) * (run->trips - 1);
    else if (!to.array && !from.array)
        run->failed |= to.at >> 16 >> 16 != from.at >> 16 >> 16;
    else
        run->failed |= needed || (to.array ? !to.at && (from.at || to.array->step) : !from.at && (to.at || from.array->step));
    run->failed |= needed == 2 ? first != last : (first < 0) != (last < 0) || (first > 0) != (last > 0);
    return first;
}

/* bfca: whether no iteration touches what another writes, given that each touches what the first does, some steps further on. */
__attribute__((__unused__))
static int bfca_dry_passes(const struct bfca_dry *run)
{
    const struct bfca_dry_array *written, *other, *end = run->arrays + run->count;
    for (written = run->arrays; written < end; written++)
        for (other = run->arrays; other < end && written->high[1]; other++) {
            unsigned long low = written->low[1] < other->low[0] ? written->low[1] : other->low[0];
            unsigned long high = written->high[1] > other->high[0] ? written->high[1] : other->high[0];
            double ahead = (double)written->step * (run->trips - 1), others = (double)other->step * (run->trips - 1);
            int in_rows = written->step == other->step && high - low <= written->width;
            int in_columns = written == other && written->step && written->period >= (unsigned long)run->trips;
            int below = (ahead > 0 ? ahead : 0) - (others < 0 ? others : 0) <= (long)(other->low[0] - written->high[1]);
            int above = (others > 0 ? others : 0) - (ahead < 0 ? ahead : 0) <= (long)(written->low[1] - other->high[0]);
            if (other->high[0] && !in_rows && !in_columns && !below && !above)
                return 0;
        }
    return !run->failed && sizeof(long) == 8;
}
#endif
