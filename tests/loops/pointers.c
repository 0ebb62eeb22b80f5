/* Which pointers can lead to the same memory. With an argument, more of them do. */
#include "show.h"
#include <stdlib.h>
#define N 200
#define M 12
struct matrix {
    int rows, columns;
    int *cells;
};
struct sparse {
    int *starts, *columns, *values;
};

static void *allocate(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory)
        exit(1);
    return memory;
}

static int **separate_rows(void) {
    int **table = allocate(N * sizeof *table);
    for (int i = 0; i < N; i++) {
        int *row = allocate(M * sizeof *row);
        table[i] = row;
    }
    return table;
}

static struct matrix make(int rows, int columns) {
    struct matrix made = {rows, columns, allocate(rows * columns * sizeof(int))};
    return made;
}

static void from_wrappers(int *to, const int *from) {
    for (int i = 1; i < N; i++) /* expect: parallel */
        to[i] = from[i - 1] + i;
}

static void transpose(struct matrix to, const struct matrix *from) {
    for (int i = 0; i < to.rows; i++) /* expect: parallel */
        for (int j = 0; j < to.columns; j++)
            to.cells[i * to.columns + j] = from->cells[j * from->columns + i] + j;
}

static void own_rows(int **table) {
    for (int i = 0; i < N; i++) /* expect: parallel */
        for (int j = 1; j < M; j++)
            table[i][j] += table[i][j - 1] % 9 + i;
    for (int i = 1; i < N; i++) /* expect: parallel */
        for (int j = 0; j < M; j++)
            table[i][j] -= table[0][j];
    for (int i = 1; i < N; i++) /* expect: sequential */
        table[i][0] = table[i - 1][0] + 1;
}

static void swapped_rows(int **table) {
    for (int i = 0; i < N; i++) /* expect: guarded; says distinct parts of `table` */
        for (int j = 0; j < M; j++)
            table[i][j] = table[i][j] * 3 + i;
}

static void smooth(int **to, int **from) {
    for (int i = 1; i < N - 1; i++) /* expect: guarded; says overlap */
        for (int j = 0; j < M; j++)
            to[i][j] = (from[i - 1][j] + from[i + 1][j]) % 1000 + j;
}

static void multiply(const struct sparse *m, const int *x, int *y) {
    for (int i = 0; i < N; i++) { /* expect: guarded */
        int sum = 0;
        for (int k = m->starts[i]; k < m->starts[i + 1]; k++)
            sum += m->values[k] * x[m->columns[k]];
        y[i] = sum % 100;
    }
    for (int i = 0; i < N; i++) /* expect: guarded; says distinct parts */
        for (int k = m->starts[i]; k < m->starts[i + 1]; k++)
            m->values[k] = m->values[k] * 2 + i;
}

static void bound_in_reach(int *cells, const int *count) {
    for (int i = 0; i < *count; i++) /* expect: guarded */
        cells[i] = 4;
}

static void sometimes_absent(int *to, const struct matrix *from, int n) {
    for (int i = 0; i < n; i++) /* expect: guarded */
        to[i] = from->cells[i] + 1;
}

int main(int argc, char **argv) {
    (void)argv;
    int *u = allocate(N * sizeof *u), *v = allocate(N * sizeof *v), counts[N] = {N, 0, 0, 0, 0, 0, N};
    int **first = separate_rows(), **second = separate_rows(), **shuffled = separate_rows();
    struct matrix wide = make(M, N), tall = make(N, M);
    struct sparse m = {allocate((N + 1) * sizeof(int)), allocate(3 * N * sizeof(int)), allocate(3 * N * sizeof(int))};
    from_wrappers(u, v);
    transpose(tall, &wide);
    own_rows(first);
    shuffled[7] = shuffled[argc > 1 ? 8 : 7];
    swapped_rows(shuffled);
    smooth(second, first);
    smooth(first, argc > 1 ? first : second);
    for (int k = 0; k < 3 * N; k++)
        m.starts[k / 3 + 1] = k + 1, m.columns[k] = k * 37 % N, m.values[k] = k % 4;
    multiply(&m, u, argc > 1 ? u : v);
    bound_in_reach(argc > 1 ? counts : u, counts + 6);
    sometimes_absent(argc > 1 ? tall.cells + 1 : wide.cells, &tall, N);
    sometimes_absent(0, 0, 0);
    for (int i = 0; i < N; i++)
        show_bytes("first", first[i], M * sizeof(int)), show_bytes("shuffled", shuffled[i], M * sizeof(int));
    show_bytes("u", u, N * sizeof *u), show_bytes("v", v, N * sizeof *v);
    show_bytes("tall", tall.cells, N * M * sizeof(int)), show_bytes("values", m.values, 3 * N * sizeof(int));
    SHOW(counts);
    return 0;
}
