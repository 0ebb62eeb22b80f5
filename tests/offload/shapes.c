/* Nests for a device. A marked one is offloaded, and its kernels must hold the words of the mark. */
#include "show.h"
#include <math.h>
#include <stdlib.h>

#define SIDE 70
static double a[SIDE][SIDE], b[SIDE][SIDE], c[SIDE][SIDE], line[SIDE * SIDE];
static int order[SIDE * SIDE], starts[SIDE + 1];
typedef struct { float at[3]; char kind; double *unused; double mass; } body;
static body bodies[SIDE];
static const double weights[3] = {0.25, 0.5, 0.25};

static void products(int n, int m) {
    int i, j, k;
    for (i = 0; i < n; i++) { /* offload: LR_SHARE */
        for (j = 0; j < m; j++)
            c[i][j] *= 0.5;
        for (k = 0; k < n; k++)
            for (j = 0; j < m; j++)
                c[i][j] += a[i][k] * b[k][j];
    }
    for (i = 0; i < m; i++) /* offload: LR_STRIPS */
        for (j = i; j < m; j++) {
            double sum = 0;
            for (k = n - 1; k >= 0; k -= 2)
                sum += a[k][i] * a[k][j];
            b[i][j] = b[j][i] = sum;
        }
    for (j = 0; j < m; j++) /* offload: LR_EACH(2, bfca_i_at */
        for (i = 0; i < n; i++)
            a[i][j] = c[i][j] - i;
    SHOW(a), SHOW(b), SHOW(c);
}

static void stencil(int n, int m, double old[n][m], double new[n][m]) {
    for (int t = 0; t < 3; t++) { /* offload: bfca_new */
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < m - 1; j++)
                new[i][j] = 0.25 * (old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]) + t;
        for (int i = 0; i < n; i++)
            for (int j = 0; j < m; j++)
                old[i][j] = i > 0 && j < m - 1 ? new[i - 1][j + 1] : 0;
    }
    SHOW(a), SHOW(b);
}

static void spellings(int n, int m, double (*whole)[SIDE][SIDE], double (*any)[SIDE][SIDE + 0 * m], double rest[][SIDE]) {
    for (int i = 0; i < n; i++) /* offload: *)whole)[ */
        for (int j = 0; j < m; j++)
            (*whole)[i][j] += i - j;
    for (int i = 0; i < n; i++) /* offload: *)any)[ */
        for (int j = 0; j < m; j++)
            (*any)[i][j] *= 0.5;
    for (int i = 0; i < n; i++) /* offload: (rest + 1)[i][j] */
        for (int j = 0; j < m; j++)
            (rest + 1)[i][j] += *(*(a + i) + j);
    SHOW(b), SHOW(c);
}

static void rows(int n, int m) {
    double **table = malloc((n + 1) * sizeof *table);
    for (int i = 0; i < n; i++)
        table[i] = calloc(i + 1, sizeof **table);
    for (int i = 0; i < n; i++) { /* offload: LR_ROW */
        double *row = table[i];
        for (int j = 0; j <= i; j++)
            row[j] = a[i][j] + (j ? table[i][j - 1] : m);
    }
    for (int i = 0; i < n; i++)
        line[i] = table[i][i], free(table[i]);
    free(table);
    SHOW(line);
}

static float distance(const body *one, const float *other) {
    float squares = 0;
    for (int axis = 0; axis < 3; axis++)
        squares += (one->at[axis] - other[axis]) * (one->at[axis] - other[axis]) * (float)weights[axis];
    return sqrtf(squares);
}

static void structs(int n) {
    float fabs = n;
    for (int i = 0; i < n; i++) { /* offload: bfca_sqrt */
        float sqrt = sqrtf(i) + fabsf(fabs - 3);
        long abs = labs(i - 5L);
        line[i] = sqrt + abs;
    }
    SHOW(line);
    for (int i = 0; i < n; i++) { /* offload: LR_FLOAT(sqrt) */
        float own[3] = {0, 1, 2};
        own[i % 3] += abs(bodies[i].kind);
        bodies[i].mass = distance(&bodies[i], own) + distance(bodies + n - 1 - i, bodies[0].at);
    }
    for (int i = 0; i < n; i++)
        line[i] = bodies[i].mass;
    SHOW(line);
}

static void indirect(int n, double *to, const double *from) {
    for (int i = 0; i < n; i++) { /* offload: starts[i + 1] */
        double sum = 0;
        for (int k = starts[i]; k < starts[i + 1]; k++)
            sum += from[order[k]];
        to[i] = sum;
    }
    for (long i = 0; i < n; i++) /* offload: order[i] */
        if (starts[i] % 3)
            to[order[i]] = i;
    SHOW(c), SHOW(line);
}

static void reductions(int n, int m) {
    long total = 5;
    double most = -1;
    unsigned bits = ~0u;
    int i;
    for (i = 2; i <= n * m; i += 3) { /* offload: bfca_sums */
        total += order[i - 1];
        bits &= order[i - 1] | 0xf0f;
        if (line[i - 1] > most)
            most = line[i - 1];
    }
    printf("%ld %a %x %d\n", total, most, bits, i);
}

static void flattened(int p, int q, int r, int s, double *to) {
    for (int h = 0; h < p; h++) /* offload: bfca_middle */
        for (int k = 0; k < q; k++)
            for (int j = 0; j < r; j++)
                for (int i = 0; i < s; i++)
                    to[h + p * k + p * q * j + p * q * r * i] = h + 10 * k + 100 * j + a[i][k];
    SHOW(line);
}

static void stored_sums(int n, int at, body *one, long (*table)[SIDE]) {
    for (int k = 0; k < n; k++) /* offload: bfca_sums */
        table[at][at] += order[k];
    for (int k = 0; k < n; k++) { /* offload: bfca_sums */
        table[1 + at][SIDE - 1 - at] += order[k];
        *(table[at + 1] + (SIDE - at - 1)) += k;
    }
    for (int k = 0; k < n; k++) /* offload: bfca_sums */
        if (line[k] > (*one).mass)
            (*one).mass = line[k];
    printf("%ld %ld %a\n", table[at][at], table[at + 1][SIDE - 1 - at], (double)one->mass);
}

static void odd_ends(int n, int m, int *constants) {
    static int product[SIDE][SIDE];
    int CHAR_BIT = 0, get_global_id = 2;
    for (int i = 0; i < m; i++) /* offload: LR_BARRIER */
        for (int j = 0; j < n; j++) {
            int sum = 0;
            for (int k = 0; k < 50; k++)
                sum += order[i * SIDE + k] % 9 * starts[j] + order[k * SIDE + j];
            product[i][j] = sum;
        }
    for (int i = 0; i < n; i++) /* offload: bfca_reused */
        for (int k = 0; k < 17; k++)
            product[0][i] += order[i * 17 + k] % 9 * order[k];
    for (int i = 0; i < n; i++) { /* offload: bfca_CHAR_BIT */
        if (constants[i] < 0)
            constants[i] = 0;
        if (i + get_global_id > CHAR_BIT)
            CHAR_BIT = i + get_global_id;
    }
    SHOW(product), SHOW(CHAR_BIT);
}

/* The condition keeps the loop within `few`, which is shorter than the loop. */
static void conditional(int n) {
    double *few = calloc(3, sizeof *few);
    for (int i = 0; i < n * n; i++) { /* offload: continue */
        if (order[i] != 37 * i || i > 2)
            continue;
        line[i] = 1;
    }
    for (int i = 0; i < n; i++) { /* offload: few[i] */
        double step = line[i];
        while (step < 2)
            step = step * step + 1.1;
        if (step * (3 - i) > 0)
            few[i] = step;
    }
    printf("%a %a\n", few[0], few[2]);
    free(few);
}

static void tied_zeros(int n) {
    static double zeros[SIDE];
    double most = -0.0, least = 0.0;
    for (int i = 0; i < n; i++)
        zeros[i] = i == n / 3 ? 0.0 : -1;
    for (int i = 0; i < n; i++) { /* offload: -LR_INFINITY() */
        if (zeros[i] >= most)
            most = zeros[i];
        if (-zeros[i] <= least)
            least = -zeros[i];
    }
    printf("%a %a\n", most, least);
}

int main(int argc, char **argv) {
    int n = argc > 2 ? atoi(argv[1]) : 0, m = argc > 2 ? atoi(argv[2]) : 0;
    for (int at = 0; at < SIDE * SIDE; at++) {
        a[at / SIDE][at % SIDE] = rand() % 1000 / 1001.0, b[at / SIDE][at % SIDE] = rand() % 1000 / 999.0;
        line[at] = rand() % 1000 / 1003.0, order[at] = at * 37 % (SIDE * SIDE);
        starts[at % SIDE + 1] = starts[at % SIDE] + at % 5;
        bodies[at % SIDE] = (body){{at % 7, at % 3, at % 11}, at % 9 - 4, 0, 0};
    }
    products(n, m);
    stencil(n, m + 1, (void *)a, (void *)b);
    spellings(n, m, &b, &b, c);
    rows(n, m);
    structs(n);
    indirect(n, &c[0][0], line);
    indirect(n, line + 1, line);
    reductions(n, m);
    flattened(3, m / 8, 5, n / 2, line);
    conditional(n);
    tied_zeros(n);
    static long table[SIDE][SIDE];
    static const int constants[SIDE] = {1, 2};
    stored_sums(n, m, bodies + m, table);
    odd_ends(n, m, (int *)constants);
    return 0;
}
