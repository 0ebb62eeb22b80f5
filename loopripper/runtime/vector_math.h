/* A CPU driver's exp, log and pow are calls, which keep a loop from being vectorised. These have no branch. */
#if !defined LR_GPU && defined cl_khr_fp64 && defined __clang__ && defined __FMA__
#define LR_INLINE static inline __attribute__((always_inline))
#define LR_FMA __builtin_fma
/* The logarithm of a positive, finite number as the sum of two. With m near 1, log m = 2 atanh s. */
LR_INLINE double lr_log_parts(double x, double *low) {
    const int is_tiny = x < 0x1p-1022;
    const long bits = as_long(is_tiny ? x * 0x1p54 : x), power = (bits - 0x3fe6a09e667f3bcd) >> 52;
    const double m = as_double(bits - (long)((ulong)power << 52)), k = (int)power - (is_tiny ? 54 : 0);
    const double below = m + 1, inverse = 1 / below, s = (m - 1) * inverse;
    const double s_low = (LR_FMA(-s, below, m - 1) - s * (m - (below - 1))) * inverse, z = s * s, zz = z * z;
    const double even = LR_FMA(LR_FMA(LR_FMA(LR_FMA(2. / 21, zz, 2. / 17), zz, 2. / 13), zz, 2. / 9), zz, 2. / 5);
    const double odd = LR_FMA(LR_FMA(LR_FMA(LR_FMA(2. / 23, zz, 2. / 19), zz, 2. / 15), zz, 2. / 11), zz, 2. / 7);
    const double cube = s * z, tail = LR_FMA(cube, 2. / 3, LR_FMA(cube * z, LR_FMA(odd, z, even), (2 + 2 * z) * s_low));
    const double whole = k * 0x1.62e42fee00000p-1, sum = whole + 2 * s;
    const double rest = (whole - sum) + 2 * s + LR_FMA(k, 0x1.a39ef35793c76p-33, tail), high = sum + rest;
    *low = (sum - high) + rest;
    return high;
}
LR_INLINE double lr_exp_parts(double high, double low) {
    const double x = high > 710 ? 710 : high < -746 ? -746 : high, shifted = LR_FMA(x, 0x1.71547652b82fep0, 0x1.8p52), n = shifted - 0x1.8p52;
    const double r = LR_FMA(-n, 0x1.62e42fee00000p-1, x) + LR_FMA(-n, 0x1.a39ef35793c76p-33, x == high ? low : 0), z = r * r;
    const double even = LR_FMA(LR_FMA(LR_FMA(LR_FMA(LR_FMA(1. / 479001600, z, 1. / 3628800), z, 1. / 40320), z, 1. / 720), z, 1. / 24), z, 1. / 2);
    const double odd = LR_FMA(LR_FMA(LR_FMA(LR_FMA(LR_FMA(1. / 6227020800, z, 1. / 39916800), z, 1. / 362880), z, 1. / 5040), z, 1. / 120), z, 1. / 6);
    const long power = (int)as_long(shifted), first = power >> 1;
    return (1 + LR_FMA(z, LR_FMA(odd, r, even), r)) * as_double((ulong)(first + 1023) << 52) * as_double((ulong)(power - first + 1023) << 52);
}
LR_INLINE double lr_exp(double x) { return x != x ? x : lr_exp_parts(x, 0); }
LR_INLINE double lr_log(double x) {
    double low, high = lr_log_parts(x, &low);
    return x == 0 ? -INFINITY : x < 0 ? NAN : x < INFINITY ? high : x;
}
LR_INLINE double lr_pow(double x, double y) {
    const double size = __builtin_fabs(x);
    double low, high = lr_log_parts(size, &low);
    high = size == 0 ? -INFINITY : size < INFINITY ? high : size;
    const double product = y * high, value = size == 1 ? 1 : product != product ? NAN : lr_exp_parts(product, LR_FMA(y, low, LR_FMA(y, high, -product)));
    const int is_whole = __builtin_trunc(y) == y, is_odd = is_whole & (__builtin_trunc(y / 2) != y / 2);
    return y == 0 ? 1 : (x < 0) & (size < INFINITY) & !is_whole ? NAN : is_odd ? __builtin_copysign(value, x) : value;
}
#define LR_EXP lr_exp
#define LR_LOG lr_log
#define LR_POW lr_pow
#endif
