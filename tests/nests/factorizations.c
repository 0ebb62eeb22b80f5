/* Nests in which later terms need earlier results, and near misses. */
#include "arrays.h"

static int best[SIDE][SIDE];
static short narrow[SIDE][SIDE];

static int larger(int x, int y) { return x > y ? x : y; }

static void factor(int n) {
    for (int i = 0; i < n; i++) /* nest: in panels */
        for (int j = 0; j <= i; j++) {
            double sum = a[i][j];
            for (int k = 0; k < j; k++)
                sum -= a[i][k] * a[j][k] * 0.001;
            a[i][j] = sum * 0.5;
        }
    for (int k = 0; k < n; k++) /* nest: in panels */
        for (int i = 0; i < n; i++) {
            if (i == k)
                continue;
            double factor = b[i][k] * 0.001;
            for (int j = k + 1; j < n; j++)
                b[i][j] -= factor * b[k][j];
        }
    /* The element is read while the sum is under way, and the terms lie beyond the pivot too. */
    for (int i = 0; i < n; i++) /* nest: no kernel */
        for (int j = 0; j < n; j++) {
            double sum = c[i][j];
            for (int k = 0; k < n; k++)
                sum -= c[i][k] * b[k][j] * 0.001;
            c[i][j] = sum;
        }
}

static void fold(int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            narrow[i][j] = best[i][j] = (i * 7919 + j * 104729) % 1009;
    for (int i = n - 1; i >= 0; i--) /* nest: in wavefronts of tiles */
        for (int j = i + 1; j < n; j++) {
            best[i][j] = larger(best[i][j], best[i][j - 1]);
            for (int k = i + 1; k < j; k++)
                if (best[i][k] + best[k + 1][j] > best[i][j])
                    best[i][j] = best[i][k] + best[k + 1][j];
        }
    /* A maximum that is cut short depends on the order. */
    for (int i = n - 1; i >= 0; i--)
        for (int j = i + 1; j < n; j++) {
            narrow[i][j] = larger(narrow[i][j], 3 * narrow[i][j - 1]);
            for (int k = i + 1; k < j; k++)
                narrow[i][j] = larger(narrow[i][j], narrow[i][k] + narrow[k + 1][j]);
        }
    SHOW(best), SHOW(narrow);
}

static void substitute(int n) {
    static double x[SIDE], y[SIDE];
    for (int i = 0; i < n; i++) { /* nest: in panels */
        double rest = b[0][i];
        for (int j = 0; j < i; j++)
            rest -= b[i][j] * y[j];
        y[i] = rest / (n + b[i][i]);
    }
    /* Here each sum starts with the term that the row before has just given. */
    for (int i = n - 1; i >= 0; i--) {
        x[i] = y[i];
        for (int j = i + 1; j < n; j++)
            x[i] -= b[i][j] * x[j];
        x[i] /= n + b[i][i];
    }
    SHOW(x), SHOW(y);
}

static void run(int n, int m, int p) {
    substitute(p);
    factor(p);
    /* The last pivots then have a panel to themselves. */
    if (p > 290)
        factor(225), factor(226);
    fold(n + m / 100);
}
