/* Tables that are searched often and seldom grow, in several layouts, each beside a near miss. */
#include "show.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#define N 1200
#define SIDES 3

static unsigned mix(unsigned x) {
    for (int k = 0; k < 4; k++)
        x = (x ^ x >> 13) * 2654435761u + 1;
    return x;
}

static double points[N][SIDES + 1], flat[N * (SIDES + 2)], grid[N][SIDES + 2];
static long log_of[N];
static int used;

static void show_and_clear(void) {
    SHOW(flat), SHOW(grid), SHOW(log_of), SHOW(used);
    memset(flat, 0, sizeof flat), memset(grid, 0, sizeof grid), used = 0;
}

static double distance(const double *a, const double *b, int sides) {
    double sum = 0;
    for (int d = 0; d < sides; d++)
        sum += fabs(a[d] - b[d]);
    return sum;
}

/* With a width that is too small, a count lies in the next row's centre. */
static void cluster_by(int sides, int width) {
    for (int i = 0; i < N; i++) { /* speculate: columns told apart; keeps */
        int k = 0;
        while (k < used && distance(flat + k * width, points[i], sides) > 1.5)
            k++;
        double *row = flat + k * width;
        if (k == used)
            memcpy(row, points[i], sides * sizeof *row), used++;
        row[sides] += 0.125;
    }
    show_and_clear();
}

static int same(int x) { return x; }

/* The test must see the width that the first clause leaves. */
static void count_by(int sides, int width) {
    int i;
    for (int k = 0; k < N; k++)
        flat[k] = mix(k) % 9;
    for (i = 0, width -= same(2); i < N; i++) { /* speculate: columns told apart; keeps */
        int best = 0;
        for (int k = 0; k < 20; k++)
            best = distance(flat + k * width, points[i], sides) < 7 ? k : best;
        flat[best * width + sides] += 0.125;
    }
    show_and_clear();
}

static void columns(void) {
    for (int i = 0; i < N; i++) { /* speculate: columns told apart; keeps; squashes */
        int best = -1;
        for (int k = 0; k < used; k++)
            if (distance(&flat[k * (SIDES + 2)], points[i], SIDES) < 1.5)
                best = k;
        if (best < 0) {
            best = used++;
            for (int d = 0; d < SIDES; d++)
                flat[best * (SIDES + 2) + d] = points[i][d];
        }
        flat[best * (SIDES + 2) + SIDES]++;
        flat[best * (SIDES + 2) + SIDES + 1] = flat[best * (SIDES + 2) + SIDES + 1] / 2 + i;
    }
    show_and_clear();
    for (int i = 0; i < N; i++) { /* speculate: columns told apart; keeps */
        int k = 0;
        while (k < used && distance(grid[k], points[i], SIDES) > 1.5)
            k++;
        if (k == used)
            memcpy(grid[used++], points[i], SIDES * sizeof **grid);
        grid[k][SIDES] += 0.125;
    }
    show_and_clear();
    /* The search reads one column more. */
    for (int i = 0; i < N; i++) { /* speculate: not read-mostly */
        int k = 0;
        while (k < used && distance(grid[k], points[i], SIDES + 1) > 1.5)
            k++;
        if (k == used)
            memcpy(grid[used++], points[i], SIDES * sizeof **grid);
        grid[k][SIDES] += 0.125;
    }
    show_and_clear();
    cluster_by(SIDES, SIDES + 1);
    cluster_by(SIDES, SIDES);
    cluster_by(2, 5);
    count_by(SIDES, SIDES + 2), count_by(SIDES, SIDES + 3);
}

static struct cluster { double centre[SIDES], sum[SIDES]; long members; } clusters[N];

static int nearest(const double *x) {
    for (int k = 0; k < used; k++)
        if (distance(clusters[k].centre, x, SIDES) < 1.5)
            return k;
    memset(&clusters[used], 0, sizeof *clusters);
    memcpy(clusters[used].centre, x, sizeof clusters->centre);
    return used++;
}

static void recentre(struct cluster *it) {
    for (int d = 0; d < SIDES; d++)
        it->centre[d] = it->sum[d] / it->members + 0.4;
}

static int join(struct cluster *it, const double *x) {
    for (int d = 0; d < SIDES; d++)
        it->sum[d] += x[d];
    if (++it->members % 16 == 0)
        recentre(it);
    return 1;
}

static int (*join_then(int k, const double *x))(const double *) {
    join(&clusters[k], x);
    return nearest;
}

static void show_clusters(void) {
    SHOW(clusters), show_and_clear();
    printf("%d\n", errno);
}

static int keys[N], hits[N];

static void endings(void) {
    for (int i = 0; i < N; i++) { /* speculate: that may end a round; keeps; squashes */
        join(&clusters[nearest(points[i])], points[i]);
        log_of[i] = sqrt(i % 97 == 5 ? -1 : i) > 9;
    }
    show_clusters();
    /* A load follows the store: in the text, in a loop, in another operand, and in the function that is called. */
    for (int i = 0; i < N; i++) { /* speculate: not that may end a round */
        join(&clusters[nearest(points[i])], points[i]);
        log_of[i] = nearest(points[N - 1 - i]);
    }
    show_clusters();
    for (int i = 0; i < N; i++) /* speculate: not that may end a round */
        for (int again = 0; again < 2; again++)
            join(&clusters[nearest(points[i])], points[i]);
    show_clusters();
    for (int i = 0; i < N; i++) { /* speculate: not that may end a round */
        struct cluster *own = &clusters[nearest(points[i])];
        log_of[i] = 0 * nearest(points[i]) + join(own, points[i]);
    }
    show_clusters();
    for (int i = 0; i < N; i++) /* speculate: not that may end a round */
        log_of[i] = join_then(nearest(points[i]), points[i])(points[i]);
    show_clusters();
    /* A later iteration would run off the table, if it did not see the key that this one adds. */
    for (int k = 0; k < N; k++)
        keys[k] = k < 8 ? k : -1;
    for (int i = 0; i < N; i++) { /* speculate: that may end a round; keeps */
        long k = 0;
        while (keys[k] != 7 + i / 100)
            k += keys[k] < 0 ? 1L << 40 : 1;
        if (++hits[k] == 100)
            keys[k + 1] = keys[k] + 1;
    }
    SHOW(keys), SHOW(hits);
}

static void rare_loads(void) {
    for (int i = 0; i < N; i++) { /* speculate: stops at rare loads; keeps; squashes */
        int best = -1;
        double least = 3;
        for (int k = 0; k < used; k++) {
            double away = floor(distance(clusters[k].centre, points[i], SIDES) * 4) / 4;
            if (away < least || (away == least && best >= 0 && clusters[k].members < clusters[best].members))
                best = k, least = away;
        }
        clusters[best < 0 ? nearest(points[i]) : best].members++;
    }
    show_clusters();
    for (int i = 0; i < N; i++) { /* speculate: stops at rare loads; keeps */
        if (i % 7 == 0)
            continue;
        clusters[nearest(points[i])].members++;
        if (i % 150 == 1) {
            int most = 0;
            for (int k = 0; k < used; k++)
                most = clusters[k].members > clusters[most].members ? k : most;
            log_of[i] = most;
        }
    }
    show_clusters();
    /* Here every step of the search needs the count. */
    for (int i = 0; i < N; i++) { /* speculate: not read-mostly */
        int least = 0;
        for (int k = 0; k < 9 + i % 50; k++)
            least = clusters[k].members + mix(i + k) % 9 < clusters[least].members ? k : least;
        clusters[least].members++;
    }
    show_clusters();
}

int main(void) {
    for (int i = 0; i < N; i++)
        for (int d = 0; d < SIDES; d++)
            points[i][d] = mix(mix(i) % 25 * SIDES + d) % 5 * 2 + mix(i * SIDES + d) % 100 / 200.0;
    columns();
    endings();
    rare_loads();
    return 0;
}
