/* Nests that follow each other, products in more than three loops, and elements held in variables. */
#include "arrays.h"

static double x[SIDE], y[SIDE];

static void neighbours(int n, int m) {
    for (int i = 0; i < n; i++) /* nest: fused */
        for (int j = 0; j < m; j++)
            a[i][j] = a[i][j] * 0.5 + b[i][j];
    for (int j = 0; j < m; j++) /* nest: fused */
        for (int i = 0; i < n; i++)
            x[j] += a[i][j] * c[0][i];
    SHOW(x);
    /* The second needs the row after its own. */
    for (int i = 0; i < n; i++) /* nest: fused */
        for (int j = 0; j < m; j++)
            b[i][j] = a[i][j] + c[i][j];
    for (int i = 0; i < n - 1; i++)
        for (int j = 0; j < m; j++)
            c[i][j] = (b[i][j] + b[i + 1][j]) * 0.25;
    SHOW(y);
    /* The second needs the last row first. */
    for (int i = 0; i < n; i++) /* nest: alone */
        for (int j = 0; j < m; j++)
            b[i][j] += 1;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            a[i][j] -= b[n - 1 - i][j] * 0.125;
}

static void batches(int n, int m, int p, float *to, const float *left) {
    for (int batch = 0; batch < 3; batch++) /* nest: matrix product */
        for (int i = 0; i < n / 3; i++)
            for (int j = 0; j < m; j++)
                for (int k = 0; k < p; k++)
                    c[batch * 100 + i][j] += a[batch * 100 + i][k] * b[k][j];
    SHOW(c);
    /* Two loops over terms, which must keep their order. */
    for (int i = 0; i < n; i++) /* nest: matrix product */
        for (int j = 0; j < m; j++)
            for (int shift = 0; shift < 3; shift++)
                for (int k = 0; k < p; k++)
                    to[i * m + j] += left[i * p + k + shift] * left[k * m + j];
}

static void held(int n, int m) {
    for (int i = 0; i < n; i++) /* nest: unrolled and jammed */
        for (int j = 0; j < m; j++) {
            x[i] += a[i][j] * c[0][j];
            y[j] += a[i][j] * c[1][i];
        }
    SHOW(x), SHOW(y);
    /* On the diagonal both updates are to one element. */
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            x[i] += a[i][j] * 0.001;
            x[j] -= b[i][j] * 0.001;
        }
    SHOW(x);
    for (int i = 0; i < n; i++) { /* nest: wavefronts */
        for (int j = 0; j < i; j++)
            y[i] -= a[i][j] * y[j] * 0.001;
        y[i] /= 1.5;
    }
    SHOW(y);
}

static void run(int n, int m, int p) {
    neighbours(n, m);
    batches(n, m, p, line, line + SIDE * SIDE);
    held(n, m);
}
