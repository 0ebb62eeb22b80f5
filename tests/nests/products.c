/* Statements that are shaped like a matrix product, and near misses. */
#include "arrays.h"

static void products(int n, int m, int p, double alpha) {
    for (int i = 0; i < n; i++) /* nest: matrix product */
        for (int j = 0; j < m; j++) {
            c[i][j] *= 0.5;
            for (int k = 0; k < p; k++)
                c[i][j] += alpha * a[i][k] * b[k][j];
        }
    for (int i = 0; i < n; i++) /* nest: matrix product */
        for (int k = 0; k < p; k++)
            for (int j = 0; j <= i; j++)
                c[i][j] = c[i][j] - (a[j][k] * b[i][k] + b[j][k] * a[i][k]);
    /* In place, with terms that start at the row. */
    for (int i = 0; i < n; i++) /* nest: matrix product */
        for (int j = 0; j < m; j++)
            for (int k = i + 1; k < n; k++)
                b[i][j] += a[k][i] * b[k][j] * 0.01;
    for (int i = 1; i < n; i++) /* nest: matrix product */
        for (int j = 2; j < m; j++) {
            double sum = 0;
            for (int k = j - 2; k < p && k <= i + 20; k++)
                sum += a[k][i] * a[k][j];
            c[j][i] = sum;
        }
    /* Later terms read what earlier ones wrote. */
    for (int i = 0; i < n; i++) /* nest: in panels */
        for (int j = 0; j < m; j++)
            for (int k = 0; k < i; k++)
                b[i][j] -= a[i][k] * b[k][j] * 0.01;
    for (int i = 0; i < n; i++) /* nest: no kernel */
        for (int j = 0; j < m; j++)
            for (int k = p - 1; k >= 0; k--)
                c[i][j] += a[i][k] * b[k][j];
}

static void flat(int n, int m, int p, float *to, const float *left, const float *right) {
    for (int i = 0; i < n; i++) /* nest: matrix product */
        for (int j = 0; j < m; j++)
            for (int k = 0; k < p; k++)
                to[i * m + j] += left[i * p + k] * right[k * m + j];
}

static void run(int n, int m, int p) {
    products(n, m, p, 1.5);
    flat(n, m, p, line, line + SIDE * SIDE, line + 2 * SIDE * SIDE);
    flat(n % 9, m % 9, p % 9, line, line + 3, line + 2 * SIDE * SIDE);
}
