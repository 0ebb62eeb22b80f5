/* Scratch arrays, pointers into rows, clipped bounds and skipped iterations, each beside a near miss. */
#include "arrays.h"
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))

static double sums[SIDE];

static void scratch(int n, int m, int p) {
    for (int i = 0; i < n; i++) { /* nest: matrix product */
        for (int j = 0; j < m; j++) {
            sums[j] = 0;
            for (int k = 0; k < m; k++)
                sums[j] += a[i][k] * b[k][j] * 0.01;
        }
        for (int j = 0; j < m; j++)
            a[i][j] = sums[j];
    }
    SHOW(sums);
    /* One element comes from the row before. */
    for (int i = 0; i < n; i++) { /* nest: no kernel */
        for (int j = 1; j < m; j++) {
            sums[j] = 0;
            for (int k = 0; k < p; k++)
                sums[j] += a[i][k] * b[k][j] * 0.01;
        }
        for (int j = 0; j < m; j++)
            c[i][j] = sums[j];
        sums[0] = c[i][1];
    }
    SHOW(sums);
    /* The last row is the shortest, so earlier rows' values stay. */
    for (int i = 0; i < n; i++) { /* nest: no kernel */
        for (int j = 0; j < m - i; j++) {
            sums[j] = 0;
            for (int k = 0; k < p; k++)
                sums[j] += a[i][k] * b[k][j] * 0.01;
        }
        for (int j = 0; j < m - i; j++)
            c[i][j] += sums[j];
    }
    SHOW(sums);
    for (int j = 0; j < m; j++) { /* nest: reordered */
        double column[SIDE];
        for (int i = 0; i < n; i++)
            column[i] = a[i][j] + b[i][j];
        for (int i = 0; i < n; i++)
            a[i][j] = column[n - 1 - i] * 0.5;
    }
}

static void pointers(int n, int m, int p, float *to, const float *left, const float *right) {
    const float *from;
    for (int i = 0; i < n; i++) { /* nest: matrix product */
        float *row = to + i * m;
        from = &left[i * p];
        for (int j = 0; j < m; j++)
            for (int k = 0; k < p; k++)
                row[j] += from[k] * right[k * m + j];
    }
    for (int j = 0; j < m; j++) /* nest: reordered */
        for (int i = 1; i < n; i++) {
            double *here = b[i] + j;
            *here += *(b[i - 1] + j) * 0.25;
        }
    for (int i = 0; i < n; i++) { /* nest: left, cannot be told */
        double *row = a[i][0] > 0.5 ? b[i] : c[i / 2];
        for (int j = 0; j < m; j++)
            row[j] += 1;
    }
}

static void passed_scratch(int n, int m, double *room) {
    for (int i = 0; i < n; i++) { /* nest: matrix product */
        for (int j = 0; j < m; j++) {
            room[j] = 0;
            for (int k = 0; k < m; k++)
                room[j] += c[i][k] * b[k][j] * 0.01;
        }
        for (int j = 0; j < m; j++)
            c[i][j] = room[j];
    }
    SHOW(sums);
}

static void clipped(int n, int m, int p) {
    for (int j = 0; j < m; j++) { /* nest: reordered */
        int last = MIN(n - 1, j + p);
        for (int i = MAX(1, j - p); i <= last; i++)
            c[i][j] += c[i - 1][j] * 0.5;
    }
    for (int j = 0; j < m; j++) /* nest: left, is not affine */
        for (int i = 1; i < MAX(n, j); i++)
            c[i][j] += c[i - 1][j] * 0.5;
    for (int j = 0; j < m; j++) /* nest: reordered */
        for (int i = 1; i < n; i++) {
            if (a[i][j] < 0.3)
                continue;
            b[i][j] += b[i - 1][j] * 0.5;
        }
}

static void run(int n, int m, int p) {
    scratch(n, m, p);
    pointers(n, m, p, line, line + SIDE * SIDE, line + 2 * SIDE * SIDE);
    pointers(n % 9, m % 9, p % 9, line, line + 2, line + 2 * SIDE * SIDE);
    passed_scratch(n, m, sums);
    passed_scratch(n, m, c[1]);
    clipped(n, m, p);
}
