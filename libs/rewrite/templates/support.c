//# Helpers that go at the top of a rewritten file. They need no header, so that they cannot get in
//# the way of a feature-test macro, and they are C89 with the GNU builtins.

//@ threads
extern int $threads(void) __asm__("omp_get_num_threads");

//@ thread
extern int $thread(void) __asm__("omp_get_thread_num");

//@ await
/* bfca: waits until another thread's counter has reached a value. */
extern int $yield(void) __asm__("sched_yield");

__attribute__((__unused__))
static void $await(const long *counter, long value)
{
    unsigned spins = 0;
    while (__atomic_load_n(counter, __ATOMIC_ACQUIRE) < value)
        if (++spins > 2000)
            $yield();
}

//@ errno
extern int *$errno(void) __asm__("__errno_location");

//# An extent may reach far beyond its array, where a condition keeps the loop from going. Added to an
//# address it could wrap, and so seem apart. A double cannot, and is exact for any distance in memory.
//@ apart
/* bfca: whether the bytes a[a_start..a_end) and b[b_start..b_end) do not overlap. */
static __inline__ int $apart(const void *a, double a_start, double a_end, const void *b, double b_start, double b_end)
{
    double distance = (double)(long)((unsigned long)b - (unsigned long)a);
    return a_end <= distance + b_start || distance + b_end <= a_start;
}

//@ interleaved
/* bfca: the same for bytes that come again after each stride. */
static __inline__ int $interleaved(const void *a, long a_start, long a_end, const void *b, long b_start, long b_end, long stride)
{
    long distance = (long)((unsigned long)b + b_start - (unsigned long)a - a_start);
    long gap = stride > 0 ? (distance % stride + stride) % stride : 0;
    return stride > 0 && a_end - a_start <= gap && b_end - b_start <= stride - gap;
}

//@ inheritance
/* bfca: hands a variable on from thread to thread. Each has 16 longs of a table: whether it has finished
   (1) after assigning the variable (2), and then its value. */
__attribute__((__unused__))
static void $bequeath(long *table, int is_assigned, const void *value, unsigned long bytes)
{
    long *own = table + 16 * $thread();
    __builtin_memcpy(own + 2, value, bytes);
    __atomic_store_n(own, 1 + is_assigned, __ATOMIC_RELEASE);
}

__attribute__((__unused__, __noinline__, __cold__))
static const void *$inherit(const long *table)
{
    const long *other = table + 16 * $thread();
    do
        $await(other -= 16, 1);
    while (*other != 2);
    return other + 2;
}

//# As for `apart`, an extent may start far before its array. No element lies below address 0.
//@ clamped
/* bfca: the address of base[offset], or 0 if that would wrap. */
static unsigned long $clamped(const void *base, long offset)
{
    return offset < 0 && -(unsigned long)offset > (unsigned long)base ? 0 : (unsigned long)base + offset;
}

//@ widen
/* bfca: widens a range of addresses to take in base[from..to). */
__attribute__((__unused__))
static void $widen(unsigned long *hull, const void *base, long from, long to)
{
    unsigned long start = $clamped(base, from), end = $clamped(base, to);
    if (start < end && start < hull[0])
        hull[0] = start;
    if (start < end && end > hull[1])
        hull[1] = end;
}

//@ most_threads
extern int $most_threads(void) __asm__("omp_get_max_threads");

//@ pool
/* bfca: room for one copy of some bytes for each thread, on cache lines of its own. */
__attribute__((__unused__))
static void *$reserve(long bytes)
{
    return bytes < 0 || bytes >> 40 ? 0 : __builtin_malloc((bytes + 128) * $most_threads() + 64);
}

__attribute__((__unused__))
static void *$slice(void *pool, long bytes)
{
    return (void *)(((unsigned long)pool + (bytes + 128) * $thread() + 63) & ~63UL);
}

//@ table
/* bfca: 16 longs for each thread, all zero. */
__attribute__((__unused__))
static long *$table(void)
{
    return (long *)__builtin_calloc($most_threads(), 16 * sizeof(long));
}

//@ inspection
/* bfca: tells whether any iteration of a loop touches bytes that another writes. The writes are
   noted first, then sealed, and then the reads are checked against them. */
struct $range {
    unsigned long start, end;
    long iteration;
};

struct $inspection {
    struct $range *writes;
    unsigned long count, room, start, end, grain;
    int *owners; /* the writer of each grain, plus one, if all writes are one grain long */
    int failed;
};

__attribute__((__unused__))
static void $note_write(struct $inspection *s, const void *base, long start, long end, long iteration)
{
    struct $range range, *writes = s->writes;
    range.start = $clamped(base, start);
    range.end = $clamped(base, end);
    range.iteration = iteration;
    if (range.start >= range.end || s->failed)
        return;
    if (s->count == s->room)
        writes = __builtin_realloc(writes, (s->room = 2 * s->room + 1024) * sizeof range);
    s->failed = !writes;
    if (s->failed)
        return;
    s->grain = !s->count || s->grain == range.end - range.start ? range.end - range.start : 0;
    s->start = s->count && s->start < range.start ? s->start : range.start;
    s->end = s->end > range.end ? s->end : range.end;
    s->writes = writes;
    s->writes[s->count++] = range;
}

static void $sift(struct $range *heap, unsigned long at, unsigned long count)
{
    struct $range moved = heap[at];
    unsigned long child;
    for (; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child].start < heap[child + 1].start;
        if (heap[child].start <= moved.start)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

__attribute__((__unused__))
static void $seal(struct $inspection *s)
{
    struct $range *writes = s->writes, largest;
    unsigned long at, kept = 0;
    int sorted = 1, on_grid = s->grain && (s->end - s->start) / s->grain / 16 <= s->count;
    for (at = 1; at < s->count; at++)
        sorted &= writes[at - 1].start <= writes[at].start;
    for (at = 0; on_grid && at < s->count; at++)
        on_grid = (writes[at].start - s->start) % s->grain == 0 && writes[at].iteration < 0x7fffffff;
    if (on_grid && !s->failed)
        s->owners = __builtin_calloc((s->end - s->start) / s->grain, sizeof(int));
    for (at = 0; s->owners && at < s->count; at++) {
        int *owner = &s->owners[(writes[at].start - s->start) / s->grain];
        s->failed |= *owner && *owner != writes[at].iteration + 1;
        *owner = (int)writes[at].iteration + 1;
    }
    if (s->owners || s->failed || !s->count)
        return;
    for (at = s->count / 2; !sorted && at-- > 0;)
        $sift(writes, at, s->count);
    for (at = s->count; !sorted && at-- > 1;) {
        largest = writes[0];
        writes[0] = writes[at];
        writes[at] = largest;
        $sift(writes, 0, at);
    }
    for (at = 1; at < s->count; at++) {
        if (writes[at].start >= writes[kept].end)
            writes[++kept] = writes[at];
        else if (writes[at].iteration != writes[kept].iteration)
            s->failed = 1;
        else if (writes[at].end > writes[kept].end)
            writes[kept].end = writes[at].end;
    }
    s->count = kept + 1;
}

__attribute__((__unused__))
static void $check_read(struct $inspection *s, const void *base, long from, long to, long iteration)
{
    unsigned long start = $clamped(base, from), end = $clamped(base, to), low = 0, high = s->count;
    if (start >= end || s->failed || end <= s->start || start >= s->end)
        return;
    if (s->owners) {
        low = start > s->start ? (start - s->start) / s->grain : 0;
        for (; s->start + low * s->grain < (end < s->end ? end : s->end); low++)
            s->failed |= s->owners[low] && s->owners[low] != iteration + 1;
        return;
    }
    while (low < high) {
        unsigned long middle = low + (high - low) / 2;
        if (s->writes[middle].end <= start)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < s->count && s->writes[low].start < end; low++)
        s->failed |= s->writes[low].iteration != iteration;
}

__attribute__((__unused__))
static int $finish(struct $inspection *s)
{
    __builtin_free(s->writes);
    __builtin_free(s->owners);
    return !s->failed;
}
