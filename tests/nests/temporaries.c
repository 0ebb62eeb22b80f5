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

/* Each row has another last column, and all of those would share the user's array. */
static void triangular_scratch(int n) {
    for (int i = 0; i < n; i++) /* nest: wavefronts */
        for (int j = 0; j < n - i; j++) {
            for (int k = 0; k < 4; k++)
                sums[k] = a[i][j] + b[i][j] / 3 + k;
            a[i][j] = sums[0];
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

#define LIKE(variable, value) ((__typeof__(variable))(value))

static void awkward(int n, long far, double rows[SIDE][n + 1]) {
    for (int i = 0; i < n; i++) /* nest: unrolled and jammed */
        for (int j = 0; j < 1; j++)
            for (int k = 0; k < n; k++)
                c[i][j] += a[i][k] * b[k][j];
    for (int i = 0; i < n; i++) { /* nest: no kernel */
        double *row = a[i];
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i][j] += row[k] * sizeof row * b[k][j];
    }
    for (int j = far; j < far + n; j++) { /* nest: reordered */
        double column[1000];
        for (int i = 0; i < n; i++)
            column[i] = a[i][j - far];
        column[999] = 1;
        for (int i = 0; i < n; i++)
            b[i][j - far] = column[n - 1 - i];
    }
    for (int i = 1; i < n; i++) { /* nest: left, cannot be told */
        double *row = &rows[i][0];
        for (int j = 0; j < n; j++)
            row[j] += 1;
    }
    for (int j = 0; j < n; j++) { /* nest: left, the part of `unused` */
        char unused[7];
        for (int i = 0; i < n; i++)
            a[i][j] += sizeof unused;
    }
    for (int j = 0; j < n; j++) { /* nest: left, `typeof` */
        float scale = b[0][j];
        for (int i = 0; i < n; i++)
            a[i][j] = LIKE(scale, a[i][j]) * scale;
    }
    for (int j = 0; j < n; j++) { /* nest: left, it declares `sum` */
        double sum = {1};
        for (int i = 0; i < n; i++)
            b[i][j] = sum += a[i][j];
    }
    for (int i = 0; i < n; i++) { /* nest: left, one `c` in it hides another */
        double *row = c[i];
        c[i][0] = 1;
        for (int c = 0; c < n; c++)
            row[c] += 1;
    }
}

static void run(int n, int m, int p) {
    scratch(n, m, p);
    pointers(n, m, p, line, line + SIDE * SIDE, line + 2 * SIDE * SIDE);
    pointers(n % 9, m % 9, p % 9, line, line + 2, line + 2 * SIDE * SIDE);
    passed_scratch(n, m, sums);
    passed_scratch(n, m, c[1]);
    triangular_scratch(n);
    clipped(n, m, p);
    awkward(n, 3000000, (void *)b);
}
