//# What keeps a nest's multiply-adds rounded as the original's are.
//# The square of 1 + 2^-13 has a last bit that only a fused multiply-add keeps.

//@ near_one
const volatile float $near_one = 0x1.0008p0f;

//@ fuses
($near_one * $near_one - 0x1.001p0f > 0)

//# No macro tells -O2 from -O3, but what becomes of a sum like this one does.
//@ sample
/* bfca: what this build fuses of a sum of products: 0 nothing, 1 its last term only, 3 all. */
static __attribute__((__noinline__, __unused__)) double $sample_dot(const double *a, const double *b, int n)
{
    double s = 0;
    for (int k = 0; k < n; k++)
        s += a[k] * b[k];
    return s;
}
static __attribute__((__unused__)) int $sample_sum(void)
{
    static const double a[64] = {[31] = -0x1.00000008p0, 0x1.00000004p0}, b[64] = {[31] = 1, 0x1.00000004p0};
    const double *volatile left = a, *volatile right = b;
    volatile int n = 33;
    return ($sample_dot(left, right, n) > 0) + 2 * ($sample_dot(left + 31, right + 31, n) > 0);
}

//@ sample_user
int bfca_sample(void) { return $sample_sum(); }

//@ sums_alike
(!$fuses || $sample_sum() == $expected)

//@ is_macro
defined $name && $name == $value

//@ is_whole
($terms >= $least && (long long)($terms) % $lanes == 0)

//@ as_written
/* A build that fuses multiply-adds could round the new loops differently, so it runs the old ones. */
const int $rounds_alike = !$fuses;

//@ unfused
#if $build
/* This build leaves the original's multiply-adds unfused. Taking a zero from each product keeps them so. */
const float $zero = $near_one - $near_one;
const int $rounds_alike = $has_no_remainder;
#else
const float $zero = 0;
const int $rounds_alike = !$fuses;
#endif
(void)$zero;

//@ fused
#if $build
/* This build fuses the original's multiply-adds. */
#define $fma(a, b, c) __builtin_fma(a, b, c)
#define $fmaf(a, b, c) __builtin_fmaf(a, b, c)
const int $rounds_alike = $fuses;
#else
#define $fma(a, b, c) ((a) * (b) + (c))
#define $fmaf(a, b, c) ((a) * (b) + (c))
const int $rounds_alike = !$fuses;
#endif

//@ mixed
#if $build
/* This build fuses some of the original's multiply-adds. Taking a zero from a product keeps it unfused. */
#define $fma(a, b, c) __builtin_fma(a, b, c)
#define $fmaf(a, b, c) __builtin_fmaf(a, b, c)
const float $zero = $near_one - $near_one;
const int $rounds_alike = $fuses && $has_no_remainder;
#else
#define $fma(a, b, c) ((a) * (b) + (c))
#define $fmaf(a, b, c) ((a) * (b) + (c))
const float $zero = 0;
const int $rounds_alike = !$fuses;
#endif
(void)$zero;

//@ is_in_a_vector
$before < $length / $lanes * $lanes

//@ rounded
($product - ($type)$zero)

//@ fma
$fma($first, $second, $addend)

//# A hash of the numbers that a nest has written, on standard error.

//@ digest
if ($fits) {
    extern int $print(int, const char *, ...) __asm__("dprintf");
    unsigned long long $hash = 0;
    $walks
    $print(2, "bfca digest %d %llx\n", $nest, $hash);
}

//@ digest_element
{
    unsigned long long $bits = 0;
    const $type $value = $element;
    __builtin_memcpy(&$bits, &$value, sizeof $value);
    $hash = ($hash ^ $bits) * 0x9e3779b97f4a7c15ULL;
    $hash ^= $hash >> 32;
}
