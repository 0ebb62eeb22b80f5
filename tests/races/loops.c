/* Shared loops: `simd`, `collapse`, devices, operators and counters. */
#include <omp.h>

#define N 100
#define WIDTH 4
double a[N][N], b[N], c[N];

void lanes(int n, double *p) {
    double t, sum = 0;
#pragma omp simd
    for (int i = 1; i < n; i++) /* fault: this `simd` loop has a race */
        p[i] = p[i - 1] * 2;
#pragma omp simd
    for (int i = 1; i < n; i++)
        p[i - 1] = p[i] * 2;
#pragma omp simd safelen(WIDTH)
    for (int i = 3; i < n; i++) /* fault: reads `p[i - 3]` */
        p[i] = p[i - 3];
#pragma omp simd safelen(WIDTH)
    for (int i = 4; i < n; i++)
        p[i] = p[i - 4];
#pragma omp simd
    for (int i = 1; i < N; i++) { /* fault: writes `c[i]` */
        b[i] = c[i - 1];
        c[i] = i;
    }
#pragma omp simd
    for (int i = 1; i < N; i++) {
        c[i] = i;
        t = c[i - 1];
        b[i] = t;
    }
#pragma omp simd
    for (int i = 0; i < n; i++) /* fault: `sum` */
        sum += p[i];
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < n; i++)
        sum += p[i];
    b[0] = sum;
}

void unknown_distance(int n, int lag, double *p) {
#pragma omp simd safelen(8)
    for (int i = lag; i < n; i++)
        p[i] = p[i - lag];
}

static void copy_half(int n, double *p) {
#pragma omp simd
    for (int i = 0; i < n; i++)
        p[i + 4] = p[i];
}

void short_loop(double *p) { copy_half(4, p); }

void nests(int n, double *p) {
#pragma omp parallel for collapse(2)
    for (int i = 0; i < N; i++) /* fault: race */
        for (int j = 1; j < N; j++)
            a[i][j] = a[i][j - 1];
#pragma omp parallel for
    for (int i = 0; i < N; i++)
        for (int j = 1; j < N; j++)
            a[i][j] = a[i][j - 1];
#pragma omp parallel for collapse(2)
    for (int i = 0; i < N; i++) /* fault: race */
        for (int j = 0; j < N; j++)
            b[i] += a[i][j];
#pragma omp parallel for collapse(2)
    for (int i = 0; i < n; i++) /* fault: race */
        for (int j = 1; j < n; j++)
            p[i * n + j] += p[i * n + j - 1];
#pragma omp parallel for collapse(2)
    for (int i = 0; i < n; i++)
        for (int j = 1; j < n; j++)
            p[i * n + j] += 1;
}

void devices(void) {
    int count = 0;
#pragma omp target teams distribute parallel for map(tofrom : b)
    for (int i = 1; i < N; i++) /* fault: race */
        b[i] += b[i - 1];
#pragma omp target teams distribute parallel for map(tofrom : b)
    for (int i = 1; i < N; i++)
        b[i] += c[i - 1];
#pragma omp target teams distribute map(tofrom : count)
    for (int i = 0; i < N; i++) { /* fault: only `omp atomic` holds between teams */
#pragma omp critical
        count++;
    }
#pragma omp target teams distribute map(tofrom : count)
    for (int i = 0; i < N; i++) {
#pragma omp atomic
        count++;
    }
}

double operators(int n, const int *p) {
    double product = 1, sum = 0;
    int least = 0, any = 0, count = 1;
#pragma omp parallel for reduction(+ : product)
    for (int i = 0; i < n; i++) /* fault: should be `reduction(*:product)` */
        product *= p[i];
#pragma omp parallel for reduction(max : least)
    for (int i = 0; i < n; i++) /* fault: should be `reduction(min:least)` */
        if (p[i] < least)
            least = p[i];
#pragma omp parallel for reduction(* : count)
    for (int i = 0; i < n; i++) /* fault: should be `reduction(+:count)` */
        count++;
#pragma omp parallel for reduction(+ : sum) reduction(* : product) reduction(|| : any)
    for (int i = 0; i < n; i++) {
        sum -= p[i];
        product *= p[i];
        any |= p[i] > 0;
    }
    return product + sum + least + any + count;
}

int counters(int n, const int *p, int *restrict out) {
    int used = 0;
#pragma omp parallel for
    for (int i = 0; i < n; i++) /* fault: no clause mends that */
        if (p[i] > 0)
            out[used++] = p[i];
#pragma omp parallel for reduction(+ : used)
    for (int i = 0; i < n; i++) /* fault: they write the same elements of `out`; share `used` */
        if (p[i] > 0)
            out[used++] = p[i];
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        if (p[i] > 0) {
#pragma omp critical
            out[used++] = p[i];
        }
    return used;
}

void one_thread(void) {
#pragma omp parallel for num_threads(1)
    for (int i = 1; i < N; i++)
        b[i] += b[i - 1];
}

int ordered(void) {
    int x = 0;
#pragma omp parallel for ordered
    for (int i = 0; i < N; i++) /* fault: `x` */
        x += i;
#pragma omp parallel for ordered
    for (int i = 1; i < N; i++) {
        b[i] = i;
#pragma omp ordered
        x += i;
        c[i] = b[i - 1];
    }
    return x;
}

void inner_directives(int n, const int *p) {
    int i, k, count = 0, product = 1;
#pragma omp parallel for
    for (i = 0; i < N; i++) {
#pragma omp simd
        for (k = 0; k < N; k++)
            a[i][k] = 0;
    }
#pragma omp simd reduction(+ : product)
    for (i = 0; i < n; i++) /* fault: should be `reduction(*:product)` */
        product *= p[i];
#pragma omp parallel
#pragma omp single
#pragma omp taskloop
    for (int i = 0; i < n; i++) /* fault: lacks `reduction(+:count)` */
        if (p[i] > 0)
            count++;
    b[0] = count + product;
}
