#include <math.h>
#include <stdio.h>

static double w[9001], v[9001];
static int to[9001];

static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

int main(void)
{
    int n = 9000;
    to[7] = 1;
    /* 1 */
    for (int i = 0; i < n; i++)
        if (w[to[i]] < sin(i)) w[to[i + 1]] = cos(i);
    /* 2 */
    for (int i = 0; i < n; i++)
    {
        if (w[to[i]] < sin(i))
            w[to[i + 1]] = sin(i);
    }
    /* 3 */
    for (int i = 0; i < n; i++) printf("%g\n", sin(w[i]) + cos(i) + tan(i));
    for (int i = 0; i < n; i++) v[i] = i; ; for (int i = 0; i < n; i++) w[i] = sin(v[i]);
    /* 4 */
    printf("%d\n", fib(20));
    /* 5 */
    return w[1] > 2;
}
