/* Control flow, and pragmas among it. */
#include <stdio.h>

#define STRING(x) #x
#define PRAGMA(x) _Pragma(STRING(x))
#define PARALLEL_SUM(i, n) PRAGMA(omp parallel for reduction(+ : total)) for (int i = 0; i < n; i++)
#define COUNT_SAFELY(x) do { _Pragma("omp atomic") x++; } while (0)

PRAGMA(omp declare simd)
static int jump(int which) {
    __label__ done;
    static void *targets[] = {&&one, &&two};
    goto *targets[which];
one:
    which = 10;
    goto done;
two:
    which = 20;
done:
    return which;
}

int main(void) {
    int total = 0, i = 0, n = 7;
    for (;;) if (++i > 2) break;
    for (i = 0;;) if (++i > 2) break; else continue;
    for (; i < 5;) i++;
    for (;; i++) if (i > 6) break;
    for (i = 0; i < 2;) i++;
    for (int j = 0, k = 3;; j++) if (j > k) break; else total++;
    for (; i < 9; i++);
    while (i--) total += i;
    do total++; while (total % 4);
    if (total) if (!i) total = 0; else total++;
    if (total) { if (!i) total = 0; } else total++;
    switch (n % 4) {
    case 0: do { total++;
    case 3:      total++; __attribute__((fallthrough));
    case 1 ... 2: total++;
            } while ((n -= 4) > 0);
    default:;
    }
#pragma scop
#pragma GCC unroll 4
    for (i = 0; i < 8; i++) total += i;
#pragma endscop
    if (total)
#pragma omp parallel for \
    reduction(+ : total) /* a comment */
        for (i = 0; i < 8; i++) total += i;
    _Pragma("omp parallel for reduction(+ : total)") for (i = 0; i < 8; i++) total += i;
    PRAGMA(omp parallel for)
    for (i = 0; i < 8; i++) COUNT_SAFELY(total);
    PARALLEL_SUM(j, 8) total += j;
    /* bfca: taken earlier */
#pragma omp simd reduction(+ : total)
    for (i = 0; i < 8; i++) total += i;
#pragma omp barrier
    printf("%d %d %d %d\n", total, jump(0), jump(1), __LINE__);
    { goto end; end: }
}
