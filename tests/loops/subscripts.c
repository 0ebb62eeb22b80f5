/* Exact dependences: each loop that is accepted stands beside the nearest one that is not. */
#include "show.h"
#define N 600
static int a[4 * N], b[4 * N], grid[N][8], square[40][40];

static void shifts(int n, int m) {
    for (int i = 1; i < n; i++) /* expect: parallel */
        a[i] = 2 * a[i] + i;
    for (int i = 1; i < n; i++) /* expect: sequential; says flow dependence on `a`, distance 1 */
        a[i] = a[i - 1] / 2 + i;
    for (int i = 3; i < n; i++) /* expect: sequential; says distance 3 */
        a[i] = a[i - 3] / 2 + i;
    for (int i = 0; i < n; i++) /* expect: speculative; says anti dependence on `a` */
        a[i] = a[i + 1];
    for (int i = 0; i < n; i++) /* expect: parallel */
        a[i] = a[i + n] + 1;
    for (int i = 0; i < n; i++) /* expect: guarded */
        a[i + m] = a[i] + 1;
    for (int i = 0; i < n / 2; i++) { /* expect: parallel */
        int held = a[i];
        a[i] = a[n - 1 - i];
        a[n - 1 - i] = held;
    }
    for (int i = 0; i < n; i++) /* expect: parallel */
        b[(i + 1) % n] = a[i];
    for (int i = 0; i < n; i++) /* expect: parallel */
        b[i ^ 1] = a[i] + 1;
}

static void moduli(void) {
    for (int i = 0; i < N; i++) /* expect: parallel; writes (N) == 600 */
        b[i * 7 % N] = i;
    for (int i = 0; i < N; i++) /* expect: speculative; says output dependence on `b` */
        b[i * 6 % N] = i;
    for (int i = 0; i < N; i++) /* expect: speculative */
        b[i / 2] = i;
    for (int i = 0; i < N; i++) /* expect: parallel */
        if (i % 2 == 0)
            b[i / 2] += i;
    for (int i = 0; i < 256; i++) /* expect: parallel */
        b[(unsigned char)(i + 200)] += i;
    for (int i = 0; i < 257; i++) /* expect: speculative */
        b[(unsigned char)(i + 200)] = i;
}

static void flattened(int *p, int rows, int columns, int depth, int pitch) {
    for (int j = 0; j < columns; j++) /* expect: parallel */
        for (int i = 0; i < rows; i++)
            p[i * columns + j] += i - j;
    for (int i = 1; i <= rows; i++) /* expect: parallel */
        for (int j = 1; j <= columns; j++)
            p[i * (columns + 2) + j] += p[i * (columns + 2) + j - 1] % 7;
    for (int j = 0; j < columns; j++) /* expect: parallel */
        for (int i = 0; i < rows; i++)
            for (int k = 0; k < depth; k++)
                p[(i * columns + j) * depth + k] ^= k + j;
    for (int i = 0; i < rows; i++) /* expect: guarded; says pitch */
        for (int j = 0; j < columns; j++)
            p[i * pitch + j] = p[i * pitch + j] % 1000 * 3 + i;
    for (int block = 0; block < rows; block += depth) /* expect: parallel */
        for (int i = block; i < block + depth && i < rows; i++)
            p[i] += block;
    for (int block = 0; block < rows; block += depth) /* expect: speculative */
        for (int i = block; i <= block + depth; i++)
            p[i] = block;
}

static void unsigned_sizes(int *p, unsigned rows, unsigned columns, size_t count) {
    for (unsigned i = 0; i < rows; i++) /* expect: guarded; says no index wraps around */
        for (unsigned j = 0; j < columns; j++)
            p[i * columns + j] += (int)j;
    for (size_t i = 0; i < count; i++) /* expect: parallel */
        for (size_t j = 0; j < count; j++)
            p[i * count + j] += (int)i;
    for (int i = 0; i < (long)rows; i++) /* expect: parallel */
        p[i]++;
}

static void rows_and_triangles(int width) {
    for (int i = 0; i < N; i++) /* expect: parallel */
        for (int j = 0; j < width; j++)
            grid[i][j] = i + j;
    for (int i = 0; i < 40; i++) /* expect: parallel; writes schedule(dynamic */
        for (int j = 0; j <= i; j++)
            square[j][i] = square[i][j] = i * j + 1;
    for (int i = 0; i < 40; i++) /* expect: sequential */
        for (int j = 0; j < 40; j++)
            square[i][j] = square[j][i] + 1;
}

int main(int argc, char **argv) {
    (void)argv;
    shifts(N, argc > 1 ? 5 : N);
    shifts(0, 0);
    SHOW(a), SHOW(b);
    moduli();
    flattened(a, 20, 10, 3, argc > 1 ? 9 : 12);
    unsigned_sizes(a, 30, 20, 17);
    rows_and_triangles(7);
    SHOW(a), SHOW(b), SHOW(grid), SHOW(square);
    return 0;
}
