/* Subscripts with sizes that are known only at run time. With an argument, the sizes make iterations meet. */
#include "show.h"
#include <stdlib.h>
#define N 4096

static float a[N], b[N];

static void bands(int sheets, int rows, int width, int count, int extra) {
    int span = width / count, wider = span + extra;
    for (int s = 0; s < sheets; s++) /* expect: guarded; says keep the parts of `a` apart; writes width >= (long)span * count */
        for (int r = 0; r < rows; r++)
            for (int band = 0; band < count; band++)
                for (int i = 0; i < span; i++)
                    a[s * rows * width + r * width + band * span + i] += s + i;
    for (int r = 0; r < rows; r++) /* expect: guarded */
        for (int band = 0; band < count; band++)
            for (int i = 0; i < wider; i++)
                a[r * width + band * wider + i] = a[r * width + band * wider + i] / 2 + r;
    for (int band = 0; band < count; band++) /* expect: guarded */
        for (int r = 0; r < rows; r++)
            for (int i = 0; i < span; i++)
                a[r * 3 * width + band * span + i + width] += a[r * 3 * width + band * span + i];
    for (int band = 0; band < count; band++) /* expect: sequential */
        for (int i = 0; i <= span; i++)
            a[band * span + i] = a[band * span + i] / 2 + band;
}

static void tiles(float *a, int across, int down, int width) {
    for (int t = 0; t < across * down; t++) { /* expect: guarded; says keep the parts of `a` apart; writes width >= (long)across * 4 */
        int top = t / across * 4, left = t % across * 4;
        for (int y = top; y < top + 4; y++)
            for (int x = left; x < left + 4; x++)
                a[y * width + x] = a[y * width + x] / 2 + t;
    }
    for (int t = 0; t < across * down; t++) { /* expect: parallel */
        int row = t / across, column = t - row * across;
        a[row * across + column] += t;
    }
    for (int t = 0; t < across * down; t++) /* expect: guarded */
        b[t % across * width + t / across] += t;
    for (int t = 0; t < across * down; t++) /* expect: speculative */
        b[t / across] = b[t / across] / 2 + t;
}

static int clamp(int at, int n) { return at < 0 ? 0 : at >= n ? n - 1 : at; }

/* The two arrays lie end to end, so that no check with room to spare would pass. */
static void neighbours(float *to, const float *from, int rows, int columns) {
    for (int r = 0; r < rows; r++) /* expect: guarded; says do not overlap */
        for (int c = 0; c < columns; c++) {
            int here = r * columns + c, up = r == 0 ? here : here - columns;
            to[here] = from[up] + from[r == rows - 1 ? here : here + columns];
        }
    for (int r = 0; r < rows; r++) /* expect: guarded */
        for (int c = 0; c < columns; c++)
            to[r * columns + c] += from[(r + rows - 1) % rows * columns + clamp(c + 1, columns)];
    for (int r = 0; r < rows; r++) /* expect: guarded */
        for (int c = 0; c < columns; c++)
            for (int d = -1; d <= 1; d++)
                if (r + d >= 0 && r + d < rows)
                    to[r * columns + c] += from[(r + d) * columns + c];
}

static void interleaved(float *real, const float *imaginary, const int *at, int n) {
    for (int i = 0; i < n; i++) /* expect: guarded; writes bfca_interleaved( */
        real[2 * i] += imaginary[2 * i];
    for (int i = 0; i < n; i++) /* expect: guarded */
        real[at[i]] = real[at[i]] / 2 + imaginary[at[i]];
    for (int i = 0; i < n - 1; i++) /* expect: speculative */
        real[at[i]] = real[at[i + 1]] / 2;
}

/* No guard could pass. */
static void known_values(int n) {
    int ahead = 1;
    float *later = b + 4;
    for (int i = 0; i < n; i++) /* expect: speculative */
        a[i] = a[i + ahead] / 2;
    for (int i = 0; i < n; i++) /* expect: speculative */
        later[i] = b[i + 8] / 2;
    for (int round = 0; round < n; round++) /* expect: speculative */
        for (int i = 0; i < 1000; i++)
            later[i] = b[i + 8] / 2 + round;
    for (int round = 0; round < n; round++) /* expect: guarded; says do not overlap */
        for (int i = 0; i < 1000; i++)
            later[i] = b[i + 1004] / 2 + round;
}

static void known_arguments(float *to, const float *same, const float *next, const float *far, int n) {
    for (int i = 0; i < n; i++) /* expect: speculative */
        to[i] = same[i + 1] / 2;
    for (int i = 0; i < n; i++) /* expect: speculative */
        to[i] = next[i] / 2;
    for (int i = 0; i < n; i++) /* expect: guarded */
        to[i] += same[i] / 2;
    for (int i = 0; i < n; i++) /* expect: guarded */
        to[i] += far[i] / 2;
}

static void rows_of(float **swapped, float **shared, int n, int steps) {
    for (int p = 0; p < steps; p++) {
        float *row = swapped[p], kept = a[p];
        swapped[p] = swapped[n - 1];
        a[p] = kept + 1;
        swapped[n - 1] = row;
        for (int r = p + 1; r < n; r++) /* expect: parallel */
            for (int c = 0; c < n; c++)
                swapped[r][c] += swapped[p][c] / 2 + r;
    }
    for (int p = 0; p < steps; p++) {
        for (int r = 0; r < n; r++) /* expect: guarded; writes bfca_inspected < 0 */
            for (int c = 0; c < n; c++)
                shared[r][c] = shared[r][c] / 2 + r;
    }
    for (int p = 0; p < steps; p++) {
        for (int r = 0; r < n; r++) /* expect: guarded */
            for (int c = 0; c < n; c++)
                shared[r][c] = shared[r][c] / 2 + r;
        shared[p] = shared[n - 1];
    }
}

int main(int argc, char **argv) {
    int at[100], meets = argc > 1;
    float *own[16], *block[16];
    for (int i = 0; i < N; i++)
        a[i] = i % 13, b[i] = i % 7;
    bands(3, 5, 26, 4, meets ? 2 : 0);
    tiles(a, 5, 6, meets ? 4 : 20);
    SHOW(a), SHOW(b);
    if (meets)
        neighbours(a + 199, a, 20, 10);
    else
        neighbours(a + 200, a, 20, 10), neighbours(a, a + 200, 20, 10);
    for (int i = 0; i < 100; i++)
        at[i] = 2 * (i * 7 % 100);
    interleaved(b + 2, meets ? b : b + 3, at, 100);
    for (int r = 0; r < 16; r++)
        own[r] = calloc(16, sizeof(float)), block[r] = a + (meets ? 15 : 16) * r;
    known_values(90 + argc);
    known_arguments(a, a, &a[1], a + 2000, 90 + argc);
    rows_of(own, block, 16, 4);
    SHOW(a), SHOW(b);
    show_bytes("own", own[9], 16 * sizeof(float));
    return argv == 0;
}
