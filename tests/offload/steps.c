/* Time loops whose data stays on the device, and the ways in which the host comes to need it. */
#include "show.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SIDE 70
static double a[SIDE][SIDE], b[SIDE][SIDE];
typedef struct { int n, m, steps; double *now, *next, heat; } field;

static void relax(const field *it) {
    const int n = it->n, m = it->m;
    const double *now = it->now;
    double *next = it->next;
    for (int i = 1; i < n - 1; i++) /* offload: bfca_values.bfca_it_heat */
        for (int j = 1; j < m - 1; j++)
            next[i * SIDE + j] = (now[(i - 1) * SIDE + j] + now[(i + 1) * SIDE + j] + now[i * SIDE + j - 1]) / 3 + it->heat;
}

static double change(const field *it) {
    double most = 0;
    for (int i = 0; i < it->n; i++) /* offload: bfca_before */
        for (int j = 0; j < it->m; j++)
            most = fmax(most, fabs(it->now[i * SIDE + j] - it->next[i * SIDE + j]));
    return most;
}

static void swap(double **one, double **other) {
    double *kept = *one;
    *one = *other, *other = kept;
}

static double until_left(field *it) {
    for (;; it->steps++) {
        relax(it);
        swap(&it->now, &it->next);
        double most = change(it);
        printf("%a\n", most);
        if (it->steps % 4 == 1) {
            double seen = it->now[SIDE + 1];
            it->next[SIDE + 2] = -seen;
        } else if (it->steps == 3)
            memcpy(a[0], b[1], sizeof a[0]);
        if (it->steps == 7)
            return it->now[SIDE + 1];
    }
}

/* Its array ends with it, while the caller's loop goes on. */
static void through_scratch(field *it) {
    double scratch[SIDE * SIDE] = {0};
    relax(&(field){it->n, it->m, 0, it->now, scratch, 1});
    relax(&(field){it->n, it->m, 0, scratch, it->now, 2});
}

static void rows(int n, int m) {
    static double mask[SIDE][SIDE];
    memcpy(mask, a, sizeof mask);
    double **old = malloc(SIDE * sizeof *old), **new = malloc(SIDE * sizeof *new);
    for (int i = 0; i < SIDE; i++)
        old[i] = calloc(SIDE, sizeof **old), new[i] = calloc(SIDE, sizeof **new);
    for (int t = 0; t < 5; t++) { /* offload: LR_ROW */
        for (int i = 1; i < n; i++)
            for (int j = 0; j < m; j++)
                if (mask[i][j] > 0.5)
                    new[i][j] = old[i - 1][j] + mask[i][j] * t;
        double **kept = old;
        old = new, new = kept;
        if (t == 2)
            mask[2][1] = old[1][0] += 2;
    }
    for (int i = 0; i < SIDE; i++)
        memcpy(b[i], old[i], sizeof b[i]), free(old[i]), free(new[i]);
    free(old), free(new);
    SHOW(b);
}

/* The host finds the second kernel's footprint by reading what the first has written. */
static void gathers(int n) {
    static int from[SIDE];
    for (int t = 1; t < 4; t++) { /* offload: from[i] */
        for (int i = 0; i < n; i++)
            from[i] = (i + 20 * t) / 2;
        for (int i = 0; i < n; i++)
            b[0][i] += a[1][from[i]];
    }
    SHOW(b);
}

int main(int argc, char **argv) {
    field it = {argc > 2 ? atoi(argv[1]) : 0, argc > 2 ? atoi(argv[2]) : 0, 0, (double *)a, (double *)b, 0.5};
    for (int at = 0; at < SIDE * SIDE; at++)
        it.now[at] = rand() % 1000 / 1001.0;
    rows(it.n, it.m);
    printf("%a\n", until_left(&it));
    SHOW(a), SHOW(b);
    for (int t = 0; t < 4; t++) {
        relax(&it);
        if (t % 2)
            through_scratch(&it);
    }
    SHOW(a), SHOW(b);
    gathers(it.n);
    return 0;
}
