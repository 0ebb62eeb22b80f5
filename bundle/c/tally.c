/* Stands in for the interpolation's hash, which a last bit of `pow` would change. Each cell goes into one of
 * many sums, so the result can be compared with a tolerance. Their number is a prime, unlike any stride. */
#include <stdio.h>

enum { SUMS = 1021 };

void tally(size_t at, size_t count, double cell)
{
    static long double sums[SUMS];
    sums[at % SUMS] += cell;
    if (at + 1 == count)
        for (int k = 0; k < SUMS; k++)
            printf("%.9Lf %zu\n", sums[k], count / SUMS + 1);
}
