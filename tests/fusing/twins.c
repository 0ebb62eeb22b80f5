/* The square stands twice in `twice` and `by_a_copy`, with a store between that may change it. */
#include <stdio.h>
static double a[900], h[900], sums[900][2], last;

static void twice(int n, double *out)
{
    for (int i = 0; i < n; i++) {
        last = h[i] * h[i];
        out[i] = last;
        sums[i][1] += h[i] * h[i];
    }
}

static void by_a_copy(int n, double *out)
{
    for (int i = 0; i < n; i++) {
        double x = h[i];
        out[i] = x * x;
        sums[i][0] += h[i] * h[i];
    }
}

static void once(int n, double *out)
{
    for (int i = 0; i < n; i++) {
        out[i] = h[i] / 3;
        sums[i][1] += h[i] * h[i];
    }
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 900; i++)
        h[i] = 1.0 / (i + 3), sums[i][0] = sums[i][1] = -1.0 / (i + 7) / (i + 1);
    twice(600 / argc, a + 2);
    by_a_copy(600 / argc, a + 3);
    once(600 / argc, a + 4);
    for (int i = 0; i < 900; i++)
        printf("%a %a %a\n", a[i], sums[i][0], sums[i][1]);
    return !argv;
}
