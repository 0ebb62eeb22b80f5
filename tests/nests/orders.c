/* Nests that need interchange, skewing, expanded scalars or a check, and some that must be left. */
#include "arrays.h"
#include <math.h>
#include <stddef.h>

static double blend(double x, double y) { return x < y ? x + 0.25 * y : y; }

static void stencils(int n, int m, int steps) {
    int t, i, j;
    for (t = 0; t < steps % 40; t++) { /* nest: wavefronts */
        for (i = 1; i < n - 1; i++)
            for (j = 1; j < m - 1; j++)
                b[i][j] = 0.2 * (a[i][j] + a[i][j - 1] + a[i][j + 1] + a[i + 1][j] + a[i - 1][j]);
        for (i = 1; i < n - 1; i++)
            for (j = 1; j < m - 1; j++)
                a[i][j] = b[i][j];
    }
    for (t = 0; t < 5; t++) /* nest: wavefronts of tiles, unrolled and jammed */
        for (i = n - 2; i >= 1; i--)
            for (j = 1; j < m - 1; j++)
                c[i][j] = (c[i - 1][j + 1] + c[i][j - 1] + c[i + 1][j]) / 3;
}

static void columns(int n, int m, int p) {
    double last, w;
    for (int j = 0; j < m; j += 2) { /* nest: reordered */
        last = 0;
        for (int i = 0; i < n; i++) {
            w = blend(a[i][j], last);
            if (w > 0.3)
                b[i][j] = w + sqrt(fabs(last));
            last = w;
        }
        if (j < p)
            for (int i = 0; i < n; i++)
                c[i][j] += last;
    }
    for (int i = 0; i < n; i++) { /* nest: unrolled and jammed */
        double dot = 0;
        for (int j = 0; j < m; j++)
            dot += a[i][j] * b[0][j];
        c[0][i] = dot;
    }
}

static void flattened(size_t n, size_t m, size_t pitch, float *to, const float *from) {
    for (size_t j = 0; j < m; j++) /* nest: reordered */
        for (size_t i = 1; i < n; i++) {
            size_t at = i * pitch + j;
            to[at] = to[at - pitch] * 0.5f + from[at];
        }
}

/* Rows with a border, and with three numbers for each column. With too small a `pitch` they overlap. */
static void padded(int n, int m, int pitch, float *table, float *image) {
    for (int i = 1; i <= n; i++) /* nest: wavefronts */
        for (int j = 1; j <= m; j++)
            table[i * (pitch + 2) + j] += 0.25f * (table[(i - 1) * (pitch + 2) + j + 1] - table[i * (pitch + 2) + j - 1]);
    for (int j = 0; j < m; j++) /* nest: reordered */
        for (int i = 1; i < n; i++)
            for (int colour = 0; colour < 3; colour++)
                image[(i * pitch + j) * 3 + colour] += 0.5f * image[((i - 1) * pitch + j) * 3 + 2 - colour];
}

static void pivots(int n) {
    for (int k = 0; k < n; k++) /* nest: cut at the pivot */
        for (int i = 0; i < n; i++)
            for (int j = n - 1; j >= 0; j--)
                c[i][j] = c[i][j] * 0.5 + (c[i][k] - c[k][j]) * 0.25;
}

static int left_alone(int n, int m) {
    int i, j = 0;
    for (j = 0; j < m; j++) /* nest: left, an index is used after its loop */
        for (i = 0; i < n; i++)
            a[i][j] += 1;
    for (int j = 0; j < m; j++) /* nest: left, is not affine */
        for (int i = 0; i < n; i++)
            b[i * j % SIDE][j] += i;
    for (int j = 1; j < m; j++) /* nest: left, `printf` */
        for (int i = 0; i < n; i++)
            if ((c[i][j] += 1) > 1e300)
                printf("large\n");
    for (int j = 0; j < m; j++) { /* nest: left, one `j` in it hides another */
        double last = j;
        for (int i = 0; i < n; i++) {
            int j = i % 3;
            last = b[i][0] += last / 2 + j;
        }
    }
    return j;
}

static void run(int n, int m, int p) {
    stencils(n, m, p);
    columns(n, m, p);
    pivots(n);
    flattened(n, m, m, line, line + SIDE * SIDE);
    flattened(n, m, m / 2, line, line + SIDE * SIDE);
    flattened(n, m, m, line + 1, line);
    padded(n, m, m, line, line + SIDE * SIDE);
    padded(n, m, m - 1, line, line + SIDE * SIDE);
    printf("%d\n", left_alone(n, m));
}
