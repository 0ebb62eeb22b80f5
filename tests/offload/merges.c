/* Nests whose iterations add up or compete: histograms, the place of a minimum, and sums over several axes. */
#include "show.h"
#include <math.h>
#include <stdlib.h>

#define SIDE 70
static double values[SIDE * SIDE], table[SIDE][SIDE];
static unsigned char pixels[SIDE][SIDE];
static int keys[SIDE * SIDE];
typedef struct { double scale; short counts[16]; } summary;

static void histograms(int n, int m, summary *into) {
    static int grey[256];
    static double weights[8][8];
    for (int y = 0; y < n; y++) /* offload: LR_SPREAD(2, bfca_y_at */
        for (int x = 0; x < m; x++) {
            grey[pixels[y][x]] = grey[pixels[y][x]] + 1;
            weights[keys[x] & 7][pixels[y][x] & 7] -= 0.25 * y;
        }
    SHOW(grey), SHOW(weights);
    /* Its bins lie on both sides of the pointer, and further than a first guess. */
    long *all = calloc(9000, sizeof *all), *bins = all + 4000, total = 0;
    int outside = 0;
    for (int i = 0; i < n * m; i++) { /* offload: LR_TALLY(long */
        int bin = (int)(values[i] * 1000) - 3000;
        if (bin >= -4000 && bin < 5000)
            bins[bin] += keys[i] * 1000000007L;
        else
            outside++;
        table[i / SIDE][i % SIDE] += 1;
    }
    for (int i = 0; i < 9000; i++)
        total += all[i] % 1000 * i;
    free(all);
    for (int i = 0; i < n * m; i++) /* offload: LR_TALLY(int */
        into->counts[keys[i] % 16] += 900 + i % 3;
    printf("%ld %d\n", total, outside), SHOW(table), SHOW(into->counts);
}

/* Each value comes many times, so the order decides. */
static void places(int n, int m) {
    double least = INFINITY, most = -0.0;
    int first = -1, last = -1, row = -1, column = -1, largest = 0;
    for (int i = 0; i < n * m; i++) { /* offload: bfca_when */
        if (values[i] < least) {
            least = values[i];
            first = i;
        }
        if (keys[i] % 11 >= largest)
            largest = keys[i] % 11, last = i;
    }
    printf("%a %d %d %d\n", least, first, largest, last);
    for (int i = 0; i < n; i++) /* offload: bfca_i_at * */
        for (int j = 0; j < m; j++)
            if (floor(table[i][j]) > most)
                most = floor(table[i][j]), row = i, column = j;
    printf("%a %d %d\n", most, row, column);
    /* Neighbours along `j` would meet the iterations in another order. */
    for (int j = 0; j < m; j++) /* offload: LR_SPREAD(0, bfca_j_at */
        for (int i = 0; i < n; i++)
            if (pixels[i][j] % 5 + 10 >= largest)
                largest = pixels[i][j] % 5 + 10, row = i, column = j;
    printf("%d %d %d\n", largest, row, column);
}

static void special_values(int n) {
    static float singles[SIDE];
    for (int i = 0; i < n; i++) { /* offload: LR_INFINITE(float) */
        double wide = i % 4 ? (i % 4 - 2) * HUGE_VAL : i;
        singles[i] = i % 4 == 2 ? NAN : (float)wide;
        values[i] = i % 4 == 2 ? NAN : isinf(wide) + 10 * isinf(singles[i]);
    }
    SHOW(singles), SHOW(values);
}

/* A group must span several rows. */
static void narrow(int n, int m) {
    static double at[SIDE * SIDE][3];
    for (int i = 0; i < n * m; i++) /* offload: LR_STRIPS */
        for (int d = 0; d < 3; d++) {
            double sum = 0;
            for (int k = 0; k < n; k++)
                sum += table[i % SIDE][k] * pixels[k][d];
            at[i][d] += sum;
        }
    SHOW(at);
}

int main(int argc, char **argv) {
    int n = argc > 2 ? atoi(argv[1]) : 0, m = argc > 2 ? atoi(argv[2]) : 0;
    summary own = {0};
    for (int at = 0; at < SIDE * SIDE; at++) {
        values[at] = rand() % 97 / 10.0, keys[at] = rand() % 1000;
        table[at / SIDE][at % SIDE] = rand() % 9, pixels[at / SIDE][at % SIDE] = rand();
    }
    histograms(n, m, &own);
    places(n, m);
    special_values(n);
    narrow(n, m);
    printf("%d\n", rand());
    return 0;
}
