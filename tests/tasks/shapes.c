/* Trees of calls that are very deep, lopsided, or tiny and many. */
#include <stdio.h>

/* It takes most of a stack of 8 MB. */
static unsigned deep(int n, unsigned seed)
{
    char frame[64] = {0};
    frame[seed % 64] = seed;
    if (n <= 0)
        return seed + frame[0];
    unsigned leaf = deep(0, seed + 1); /* tasks: parallel */
    unsigned rest = deep(n - 1, seed * 3 + frame[n % 64]);
    return leaf + rest * 5;
}

static unsigned lopsided(int n, unsigned seed)
{
    if (n < 2)
        return seed;
    unsigned most = lopsided(n - 1 - n / 50, seed * 3); /* tasks: parallel */
    unsigned few = lopsided(n / 50, seed + 1);
    return most * 7 + few;
}

/* More siblings than are ever queued at once. */
static unsigned wide(int depth, unsigned seed)
{
    unsigned sum = seed;
    for (int k = 0; k < (depth == 0 ? 700 : depth == 1 ? 2 : 0); k++)
        sum = sum * 3 + wide(depth + 1, seed + k); /* tasks: parallel */
    return sum;
}

int main(void)
{
    unsigned sum = 0;
    for (int i = 0; i < 3000; i++)
        sum = lopsided(3, sum + i);
    printf("%u %u %u %u\n", sum, deep(45000, 1), lopsided(5000, 1), wide(0, 1));
    return 0;
}
