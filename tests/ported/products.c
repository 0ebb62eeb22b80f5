/* Matrix products, with each of C's ways to keep a matrix. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define N 5

typedef struct { size_t rows, columns; float *data; } Matrix;
typedef struct { long long m[2][2]; } Square;

static double A[N][N], B[N][N], C[N][N];
static int size;

static void fixed(const double a[N][N], double b[][N], double (*c)[N]) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++) c[i][j] += a[i][k] * b[k][j];
}

static void show(const char *title, const double *m, int rows, int columns) {
    printf("%s:\n", title);
    for (int i = 0; i < rows; i++, putchar('\n'))
        for (int j = 0; j < columns; j++) printf("%9.3f", m[i * columns + j]);
}

static void variable(int n, int m, int a[n][m], int b[m][n], int c[n][n]) {
    memset(c, 0, n * sizeof c[0]);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < m; k++) c[i][j] += a[i][k] * b[k][j];
}

static long trace(int a[size][size]) {
    long sum = 0;
    while (size--) sum += a[size][size];
    return sum;
}

static void *checked(size_t bytes) {
    void *memory = malloc(bytes);
    if (memory == NULL) exit(1);
    return memory;
}

static long **rows(int n, int is_block) {
    long **m = (long **)malloc(n * sizeof(long *));
    m[0] = checked(sizeof(long[n][n]));
    for (int i = 1; i < n; i++) m[i] = is_block ? m[i - 1] + n : calloc(n, sizeof **m);
    for (int i = 0; i < n * n; i++) m[i / n][i % n] = rand() % 19 - 9;
    return m;
}

static Matrix times(const Matrix *a, Matrix b) {
    Matrix c = {a->rows, b.columns, calloc(a->rows * b.columns, sizeof(float))};
    for (size_t i = 0; i < c.rows; i++)
        for (size_t k = 0; k < a->columns; k++)
            for (size_t j = 0; j < c.columns; j++)
                c.data[i * c.columns + j] += a->data[i * a->columns + k] * b.data[k * b.columns + j];
    return c;
}

static Square squared(Square a) {
    Square c = {{{0}}};
    for (int i = 0; i < 8; i++) c.m[i / 4][i / 2 % 2] += a.m[i / 4][i % 2] * a.m[i % 2][i / 2 % 2];
    return c;
}

static unsigned checksum(const void *data, size_t size) {
    unsigned sum = 2166136261u;
    for (const unsigned char *byte = data; size--; byte++) sum = (sum ^ *byte) * 16777619;
    return sum;
}

int main(int argc, char **argv) {
    int n = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 4;
    clock_t start = clock();
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    srand(42);
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) A[i][j] = (double)rand() / RAND_MAX, B[i][j] = sin(i + 0.5 * j);
    fixed(A, B, C);
    show("fixed", &C[0][0], N, N);

    int a[2][3] = {{1, 2, 3}, {4, 5}}, b[3][2] = {7, 8, 9, 10, 11, 12}, c[2][2];
    variable(2, 3, a, b, c);
    printf("%d %d\n%d %d\n", c[0][0], c[0][1], c[1][0], c[1][1]);
    int (*big)[n] = malloc(n * sizeof *big), product[n][n];
    for (int i = 0; i < n * n; i++) big[i / n][i % n] = i % 11;
    variable(n, n, big, big, product);
    size = n;
    printf("trace %ld of %zu bytes\n", trace(product), sizeof product);

    long **x = rows(n, 1), **y = rows(n, 0), sum = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (long *left = x[i], **right = y; right < y + n;) sum += *left++ * (*right++)[j] * (i + 1);
    float values[6] = {0.1f, 0.2f, 0.3f, 1 / 3.0f, 5, 6};
    Matrix wide = {2, 3, values}, result = times(&wide, (Matrix){3, 2, values});
    Square fibonacci = {{{1, 1}, {1, 0}}};
    for (int i = 0; i < 6; i++) fibonacci = squared(fibonacci);
    printf("%ld %.9g %e %lld\n", sum, result.data[0], result.data[3], fibonacci.m[0][1]);
    printf("%x %d\n", checksum(A[1], sizeof A[1] + 3), ((char *)&n)[0]);
    printf("%d\n", (double)(clock() - start) / CLOCKS_PER_SEC >= 0 && now.tv_nsec < 1000000000);
}
