//# The new loops of a nest, and the test that chooses between them and the original.

//@ increment
${counter}++

//@ advance
$counter += $step

//@ for
for (int $counter = $first; $condition; $advance)
    $body

//@ for_block
for (int $counter = $first; $condition; $advance) {
    $body
}

//@ lanes
#pragma GCC unroll $count
for (int $lane = 0; $lane < $count; $lane++) {
    $body
}

//@ lanes_or_edge
if ($is_full) {
    $unrolled
} else {
    $edge
}

//@ lanes_between_edges
{
    int $from = $first, $to = $last;
    while ($from <= $to && !$starts_full)
        $from++;
    while ($from <= $to && !$ends_full)
        $to--;
    $before
    if ($from <= $to) {
        $unrolled
    }
    $after
}

//@ size_fits
$size >= $least && $size <= $most

//@ size
const int $name = (int)$value;

//@ bytes
$elements * sizeof *$base

//@ dimension
[$length]$inner

//@ pointer
$type *$name

//@ pointer_to_block
$type (*$name)$lengths

//@ buffer
$declarator = $fits ? $allocate((unsigned long)$count * sizeof *$name) : 0;

//@ free
__builtin_free($name);

//@ fits
const int $fits = $checks;

//@ helpers
/* bfca: for the bounds of restructured loops. */
static __inline__ __attribute__((__unused__)) int $min(int a, int b) { return a < b ? a : b; }
static __inline__ __attribute__((__unused__)) int $max(int a, int b) { return a > b ? a : b; }
static __inline__ __attribute__((__unused__)) int $floor(int a, int b) { return (a < 0 ? a - b + 1 : a) / b; }
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif
#if defined __AVX512F__
/* Without this hint, gcc keeps some vectors to 16 of the 32 registers. */
#define $in_register(vector) __asm__("" : "+v"(vector))
#else
#define $in_register(vector) (void)0
#endif
#if defined __AVX512F__
#define $vector_bytes 64
#elif defined __AVX__
#define $vector_bytes 32
#else
#define $vector_bytes 16
#endif

//@ allocate
/* bfca: memory that is used once. Asking for huge pages (MADV_HUGEPAGE) saves most of the time that its faults take. */
static __attribute__((__unused__, __malloc__)) void *$allocate(unsigned long bytes)
{
#if defined __linux__ && (defined __x86_64__ || defined __aarch64__)
    extern int $advise(void *, unsigned long, int) __asm__("madvise");
    extern int $align(void **, unsigned long, unsigned long) __asm__("posix_memalign");
    extern int *$error(void) __asm__("__errno_location");
    const unsigned long page = 2UL << 20, whole = (bytes + page - 1) / page * page;
    void *start = 0;
    if (bytes >= 4 * page && $align(&start, page, whole) == 0) {
        const int before = *$error();
        $advise(start, whole, 14);
        *$error() = before;
        return start;
    }
#endif
    return __builtin_malloc(bytes);
}
