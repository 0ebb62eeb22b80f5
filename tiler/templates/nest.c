//# The new loops of a nest, and the test that chooses between them and the original.

//@ word
$word

//@ declare
$declarator;

//@ index
const $declarator = $value;

//@ list
$stmts

//@ block
{
    $stmts
}

//@ for
for (int $counter = $first; $condition; $counter += $step)
    $body

//@ shared
#pragma omp parallel for schedule($schedule)
$loop

//@ vector
#pragma omp simd
$loop

//@ jammed
if ($last - $first == $count - 1) {
    #pragma GCC unroll $count
    for (int $step = 0; $step < $count; $step++) {
        const int $counter = $first + $step;
        $body
    }
} else {
    $loop
}

//@ call
$function($first, $second)

//@ as_double
(double)$value

//@ size_fits
((double)$size >= -$limit && (double)$size <= $limit)

//@ size
const int $name = (int)$value;

//@ apart
$apart($first, $first_from * sizeof *$first, $first_to * sizeof *$first, $second, $second_from * sizeof *$second, $second_to * sizeof *$second)

//@ buffer
$type *$name = $fits ? __builtin_malloc((unsigned long)$count * sizeof *$name) : 0;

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
