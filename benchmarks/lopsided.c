/* Recursions whose calls differ widely in size. Each of them takes its time in `cos`.
 * Usage: lopsided SHAPE [leaves] [percent]
 *   first, second, either  a call gives `percent` of its leaves to that one of its two calls
 *   forest                 eight trees like `first`
 *   random                 the two shares are drawn anew in each call, as a quicksort's are
 *   integral               adaptive quadrature beside a singularity */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum shape { FIRST, SECOND, EITHER, RANDOM };

static unsigned long mix(unsigned long key)
{
    key = (key ^ key >> 31) * 0x9e3779b97f4a7c15ul + 1;
    return key ^ key >> 29;
}

static double divide(long leaves, unsigned long key, enum shape shape, int percent)
{
    if (leaves < 2)
        return cos(key % 1000 * 1e-3);
    long small = 1 + (leaves - 2) * (shape == RANDOM ? (long)(key % 100) : 100 - percent) / 100;
    long left = shape == SECOND || (shape == EITHER && key & 64) ? small : leaves - small;
    return divide(left, mix(key), shape, percent) + divide(leaves - left, mix(~key), shape, percent);
}

static double forest(int trees, long leaves, int percent)
{
    if (trees == 1 && leaves < 2)
        return cos(leaves);
    double sum = 0;
    for (int k = 0; k < (trees > 1 ? trees : 2); k++) {
        long small = 1 + (leaves - 2) * (100 - percent) / 100;
        sum += forest(1, trees > 1 ? leaves / trees : k ? small : leaves - small, percent);
    }
    return sum;
}

static double integral(double from, double to, double at_from, double at_to, double finest)
{
    double middle = (from + to) / 2, distance = fabs(middle - 0.3) + 1e-6, at_middle = cos(1 / distance);
    if (to - from < finest * distance * distance)
        return (to - from) * (at_from + 4 * at_middle + at_to) / 6;
    return integral(from, middle, at_from, at_middle, finest) + integral(middle, to, at_middle, at_to, finest);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "either";
    long leaves = argc > 2 ? atol(argv[2]) : 30000000;
    int percent = argc > 3 ? atoi(argv[3]) : 95;
    enum shape shape = !strcmp(name, "first") ? FIRST : !strcmp(name, "second") ? SECOND : !strcmp(name, "either") ? EITHER : RANDOM;
    if (!strcmp(name, "forest"))
        printf("%a\n", forest(8, leaves, percent));
    else if (!strcmp(name, "integral"))
        printf("%a\n", integral(0, 1, cos(1 / 0.3), cos(1 / 0.7), 6e6 / leaves));
    else
        printf("%a\n", divide(leaves, 1, shape, percent));
    return 0;
}
