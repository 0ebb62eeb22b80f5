/* Leader clustering of random points, with tables that differ in what the search shares with the updates.
 * Usage: tables KIND [samples] [dimensions]
 *   flat      centres and counts are columns of one array, whose width is known only at run time
 *   ties      the search looks at the counts when two centres are equally near
 *   reach     as ties, but repeats are ignored, and each cluster has a radius that is read often and seldom changes
 *   recentre  a cluster moves to its mean after every 256 members */
#define _POSIX_C_SOURCE 199309L
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SOURCES = 400, MOST_DIMENSIONS = 8 };

struct cluster {
    double centre[MOST_DIMENSIONS], sum[MOST_DIMENSIONS], radius;
    long members;
};

static uint64_t rng_state = 88172645463325252ULL;

static double rng_uniform(void)
{
    rng_state ^= rng_state << 13;
    rng_state ^= rng_state >> 7;
    rng_state ^= rng_state << 17;
    return (rng_state >> 11) / 9007199254740992.0;
}

static double now(void)
{
    struct timespec ts;
    clock_gettime(CLOCK_MONOTONIC, &ts);
    return ts.tv_sec + 1e-9 * ts.tv_nsec;
}

static double distance(const double *a, const double *b, int dimensions)
{
    double sum = 0;
    for (int d = 0; d < dimensions; d++)
        sum += (a[d] - b[d]) * (a[d] - b[d]);
    return sum;
}

static int flat(double *table, const double *x, int n, int dimensions)
{
    int used = 0, width = dimensions + 2;
    for (int i = 0; i < n; i++) {
        int best = -1;
        double least = 1;
        for (int k = 0; k < used; k++) {
            double away = distance(table + k * width, x + i * dimensions, dimensions);
            if (away < least)
                least = away, best = k;
        }
        if (best < 0) {
            best = used++;
            memcpy(table + best * width, x + i * dimensions, dimensions * sizeof *x);
        }
        table[best * width + dimensions] += 1;
        table[best * width + dimensions + 1] += least;
    }
    return used;
}

static int ties(struct cluster *table, const double *x, int n, int dimensions)
{
    int used = 0;
    for (int i = 0; i < n; i++) {
        int best = -1;
        double least = 1;
        for (int k = 0; k < used; k++) {
            double away = distance(table[k].centre, x + i * dimensions, dimensions);
            if (away < least || (away == least && best >= 0 && table[k].members > table[best].members))
                least = away, best = k;
        }
        if (best < 0) {
            best = used++;
            memcpy(table[best].centre, x + i * dimensions, dimensions * sizeof *x);
        }
        table[best].members++;
    }
    return used;
}

static int reach(struct cluster *table, const double *x, int n, int dimensions)
{
    int used = 0;
    for (int i = 0; i < n; i++) {
        int best = -1;
        double least = 1;
        for (int k = 0; k < used; k++) {
            double away = distance(table[k].centre, x + i * dimensions, dimensions);
            if (away > 1 || away > table[k].radius)
                continue;
            if (away < least || (away == least && best >= 0 && table[k].members > table[best].members))
                least = away, best = k;
        }
        if (best < 0) {
            best = used++;
            memcpy(table[best].centre, x + i * dimensions, dimensions * sizeof *x);
            table[best].radius = 0.4;
        } else if (least > 0) {
            if (least > table[best].radius / 2)
                table[best].radius *= 1.5;
            table[best].members++;
        }
    }
    return used;
}

static int recentre(struct cluster *table, const double *x, int n, int dimensions)
{
    int used = 0;
    for (int i = 0; i < n; i++) {
        int best = -1;
        double least = 1;
        for (int k = 0; k < used; k++) {
            double away = distance(table[k].centre, x + i * dimensions, dimensions);
            if (away < least)
                least = away, best = k;
        }
        if (best < 0) {
            best = used++;
            memcpy(table[best].centre, x + i * dimensions, dimensions * sizeof *x);
        }
        for (int d = 0; d < dimensions; d++)
            table[best].sum[d] += x[i * dimensions + d];
        if (++table[best].members % 256 == 0)
            for (int d = 0; d < dimensions; d++)
                table[best].centre[d] = table[best].sum[d] / table[best].members;
    }
    return used;
}

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "flat";
    int n = argc > 2 ? atoi(argv[2]) : 300000, dimensions = argc > 3 ? atoi(argv[3]) : MOST_DIMENSIONS;
    if (n < 1 || n > 100000000 || dimensions < 1 || dimensions > MOST_DIMENSIONS) {
        fprintf(stderr, "usage: tables flat|ties|reach|recentre [samples] [dimensions, 1 to 8]\n");
        return 2;
    }
    static double sources[SOURCES][MOST_DIMENSIONS];
    double *x = malloc((size_t)n * dimensions * sizeof *x), *numbers = calloc(n, (dimensions + 2) * sizeof *x);
    struct cluster *clusters = calloc(n, sizeof *clusters);
    if (!x || !numbers || !clusters) {
        fprintf(stderr, "out of memory\n");
        return 1;
    }
    for (int k = 0; k < SOURCES * MOST_DIMENSIONS; k++)
        sources[k / MOST_DIMENSIONS][k % MOST_DIMENSIONS] = 10 * rng_uniform();
    for (int i = 0; i < n; i++) {
        int source = SOURCES * rng_uniform();
        for (int d = 0; d < dimensions; d++)
            x[i * dimensions + d] = sources[source][d] + 0.2 * rng_uniform();
    }

    double start = now();
    int used = strcmp(kind, "ties") == 0       ? ties(clusters, x, n, dimensions)
               : strcmp(kind, "reach") == 0    ? reach(clusters, x, n, dimensions)
               : strcmp(kind, "recentre") == 0 ? recentre(clusters, x, n, dimensions)
                                               : flat(numbers, x, n, dimensions);
    fprintf(stderr, "hot_seconds=%.6f\n", now() - start);

    for (int k = 0; k < used; k++)
        printf("%ld %.17g %.17g\n", clusters[k].members, clusters[k].centre[0], numbers[(k + 1) * (dimensions + 2) - 1]);
    free(x), free(numbers), free(clusters);
    return 0;
}
