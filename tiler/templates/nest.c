//# The new loops of a nest, and the test that chooses between them and the original.

//@ word
$word

//@ declare
$declarator;

//@ index
const $declarator = $value;

//@ define
$declarator = $value;

//@ set
$target = $value;

//@ block
{
    $stmts
}

//# In here a `continue` ends the iteration, as it did.
//@ once
do {
    $stmts
} while (0);

//@ advance
$counter += $step

//@ for
for (int $counter = $first; $condition; $advance)
    $body

//@ for_block
for (int $counter = $first; $condition; $advance) {
    $body
}

//@ shared
#pragma omp parallel for schedule($schedule)
$loop

//@ vector
#pragma omp simd
$loop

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

//@ call
$function($first, $second)

//@ as_long
(long)$value

//@ as_double
(double)$value

//@ size_fits
((double)$size >= -$limit && (double)$size <= $limit)

//@ size
const int $name = (int)$value;

//@ apart
$apart($first, $first_from * sizeof *$first, $first_to * sizeof *$first, $second, $second_from * sizeof *$second, $second_to * sizeof *$second)

//@ buffer
$declarator = $fits ? __builtin_malloc((unsigned long)$count * sizeof *$name) : 0;

//@ free
__builtin_free($name);

//@ nest
{
    $sizes
    const int $fits = $checks;
    $buffers
    if ($has_all) {
        $new
    } else
        $original
    $frees
}

//@ helpers
/* bfca: for the bounds and the guards of restructured loops. */
static __inline__ int $min(int a, int b) { return a < b ? a : b; }
static __inline__ int $max(int a, int b) { return a > b ? a : b; }
static __inline__ int $floor(int a, int b) { return (a < 0 ? a - b + 1 : a) / b; }
static __inline__ int $apart(const void *a, double a_from, double a_to, const void *b, double b_from, double b_to)
{
    double distance = (double)(long)((unsigned long)b - (unsigned long)a);
    return a_to <= distance + b_from || distance + b_to <= a_from;
}
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif
#if defined __AVX512F__
#define $vector_bytes 64
#elif defined __AVX__
#define $vector_bytes 32
#else
#define $vector_bytes 16
#endif
