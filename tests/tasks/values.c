/* Results that are combined in their order, counters, and twins whose calls need what earlier ones have found. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MAX(a, b) ((a) > (b) ? (a) : (b))

static long leaves, memo[40];
static int deepest = -1, best = 1000, by_level[16], at_best;
static double total;

static long fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); /* tasks: parallel */
}

static long memoised(int n)
{
    if (n < 2)
        return n;
    if (!memo[n])
        memo[n] = memoised(n - 1) + memoised(n - 2); /* tasks: sequential */
    return memo[n];
}

static double area(double a, double b, int depth)
{
    if (depth == 9)
        return sin(a) * (b - a) + log(b - 2.9999);
    const double left = area(a, (a + b) / 2, depth + 1); /* tasks: parallel */
    double middle = (a + b) / 2;
    double right = area(middle, b, depth + 1);
    return isnan(left) ? right : left + right;
}

static double weighted(int n, double x)
{
    double sum = x;
    for (int k = 1; k <= n; k++) {
        double weight = 1 / (k + x);
        if (k == 3)
            continue;
        double part = weighted(n - k, x + 0.1 * k); /* tasks: parallel */
        weight *= part;
        sum = sum * 0.99 + weight * k;
    }
    return sum;
}

static int height(unsigned seed, int n)
{
    return n == 0 || seed % 7 == 0 ? 0 : 1 + MAX(height(seed * 5 + 1, n - 1), height(seed * 3 + 2, n - 1)); /* tasks: parallel */
}

static void tally(int depth)
{
    by_level[depth]++;
    if (depth > deepest)
        deepest = depth;
}

static void counted(unsigned seed, int depth, long *odd)
{
    tally(depth);
    if (depth == 11 || seed % 11 == 3) {
        leaves++;
        *odd += seed & 1;
        return;
    }
    counted(seed * 5 + 1, depth + 1, odd); /* tasks: parallel */
    counted(seed * 3 + 2, depth + 1, odd);
}

/* What earlier calls have found cuts later ones short. */
static void pruned(unsigned seed, int depth, int cost)
{
    if (cost >= best)
        return;
    if (depth == 10) {
        best = cost;
        return;
    }
    pruned(seed * 5 + 1, depth + 1, cost + seed % 13); /* tasks: sequential */
    pruned(seed * 3 + 2, depth + 1, cost + seed % 7);
}

static void first_best(unsigned seed, int depth)
{
    if ((int)(seed % 50) > deepest)
        deepest = seed % 50, at_best = seed;
    if (depth < 8) {
        first_best(seed * 5 + 1, depth + 1); /* tasks: sequential */
        first_best(seed * 3 + 2, depth + 1);
    }
}

static void rounded(double x, int depth)
{
    total += x;
    if (depth < 8) {
        rounded(x / 3, depth + 1); /* tasks: sequential */
        rounded(x * 1.1, depth + 1);
    }
}

static int chained(int n, int x)
{
    if (n == 0)
        return x * 3 % 101;
    int first = chained(n - 1, x); /* tasks: sequential */
    return chained(n - 1, first + n);
}

static int found(unsigned seed, int n)
{
    if (n == 0)
        return seed % 97 == 0;
    for (int k = 0; k < 3; k++)
        if (found(seed * 7 + k, n - 1)) /* tasks: sequential */
            return 1;
    return 0;
}

static void extremes(const int *v, int n, int *low, int *high)
{
    int low2, high2;
    if (n == 1) {
        *low = *high = v[0];
        return;
    }
    extremes(v, n / 2, low, high); /* tasks: guarded */
    extremes(v + n / 2, n - n / 2, &low2, &high2);
    *low = low2 < *low ? low2 : *low;
    *high = MAX(*high, high2);
}

int main(void)
{
    long odd = 5;
    int low, high;
    printf("%ld %ld %a\n", fibonacci(17), memoised(30), weighted(10, 0.5));
    errno = 0;
    double value = area(0, 6, 0);
    printf("%a %d\n", value, errno == EDOM);
    counted(1, 0, &odd), counted(2, 0, &odd);
    printf("%ld %ld %d %d %d\n", leaves, odd, deepest, by_level[7], height(1, 7));
    pruned(1, 0, 0), first_best(1, 0), rounded(1, 0);
    extremes(by_level, 12, &low, &high);
    printf("%d %d %a %d %d %d %d\n", best, at_best, total, chained(8, 1), found(1, 6), low, high);
    return 0;
}
