/* OpenMP as people write it. A loop with a fault has, on its line, words that the message must hold. */
#include <omp.h>
#include <stdio.h>

#define N 100
static double a[N][N], b[N], scratch;
static int counts[N], bins[N];

static double through_scratch(double x) {
    scratch = x * x;
    return scratch + 1;
}

void faulty(int n, double *p, double *total) {
    int i, j, k = 0;
    double t, sum = 0, most = 0;
#pragma omp parallel for
    for (i = 1; i < n; i++) /* fault: race: flow dependence on `p`, distance 1 */
        p[i] = p[i - 1] + 1;
#pragma omp parallel for simd
    for (i = 0; i < N - 10; i++) /* fault: race: anti dependence on `b` */
        b[i] = b[i + 10];
#pragma omp parallel for
    for (i = 0; i < n; i++) /* fault: lacks `private(j)` */
        for (j = 0; j < N; j++)
            a[i][j] = 0;
#pragma omp parallel for shared(t)
    for (i = 0; i < n; i++) { /* fault: lacks `private(t)` */
        t = p[i];
        p[i] = t * t;
        printf("%d\n", i);
    }
#pragma omp parallel for
    for (i = 0; i < n; i++) /* fault: lacks `reduction(+:sum)` */
        sum += p[i];
#pragma omp parallel for firstprivate(sum)
    for (i = 0; i < n; i++) /* fault: never combined */
        sum += p[i];
#pragma omp parallel
    {
#pragma omp for
        for (i = 0; i < n; i++) /* fault: lacks `reduction(max:most)` */
            if (p[i] > most)
                most = p[i];
    }
#pragma omp parallel for
    for (i = 0; i < n; i++) /* fault: `linear(k)` */
        b[k++] = i;
#pragma omp parallel for
    for (i = 0; i < N; i++) /* fault: `threadprivate(scratch)` */
        b[i] = through_scratch(i);
#pragma omp parallel for
    for (i = 0; i < N; i++) /* fault: race */
        *total += b[i];
    printf("%g %g\n", sum, most);
}

void right(int n, int m, double *p, double *q, omp_lock_t *lock) {
    int i, j, k = 0;
    double t = 0, sum = 0;
#pragma omp parallel for private(j, t) reduction(+ : sum)
    for (i = 0; i < n; i++)
        for (j = 0; j < m; j++)
            t = p[i * m + j], sum += t;
#pragma omp parallel for collapse(2)
    for (i = 0; i < N; i++)
        for (j = 0; j < N; j++)
            a[i][j] = 1;
#pragma omp parallel for linear(k : 1)
    for (i = 0; i < n; i++)
        p[k++] = q[i];
#pragma omp parallel for
    for (i = 0; i < n; i++)
        p[i + m] = p[i];
#pragma omp parallel for
    for (i = 0; i < N; i++)
        counts[bins[i]]++;
#pragma omp parallel for
    for (i = 0; i < n; i++) {
#pragma omp atomic
        sum += p[i];
#pragma omp critical
        b[0] = b[0] / 2 + 1;
    }
#pragma omp parallel for
    for (i = 0; i < n; i++) {
        omp_set_lock(lock);
        sum += p[i];
        omp_unset_lock(lock);
    }
#pragma omp parallel for ordered
    for (i = 1; i < n; i++) {
#pragma omp ordered
        p[i] += p[i - 1];
    }
#pragma omp parallel private(t)
    {
        int own = omp_get_thread_num();
        double part = 0;
#pragma omp for
        for (i = 0; i < n; i++) {
            t = p[i];
            part += t;
            b[own] += t;
        }
#pragma omp atomic
        sum += part;
    }
    printf("%g\n", sum);
}

#define CLAUSES private(t)
void hidden_clause(int n, double *restrict p) {
    double t;
#pragma omp parallel for CLAUSES
    for (int i = 0; i < n; i++)
        t = p[i], p[i] = t * t;
}

void conditional_directive(int n, double *restrict p) {
#ifdef _OPENMP
#pragma omp parallel for
#endif
    for (int i = 1; i < n; i++) /* fault: has a race */
        p[i] = p[i - 1];
}
