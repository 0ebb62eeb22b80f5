/* Strides, blocks of matrices, and functions that call each other. */
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SIDE 32
static double grid[SIDE][SIDE];

static void fft(double complex *out, const double complex *in, int n, int gap)
{
    if (n == 1) {
        out[0] = in[0];
        return;
    }
    fft(out, in, n / 2, 2 * gap); /* tasks: guarded */
    fft(out + n / 2, in + gap, n / 2, 2 * gap);
    for (int k = 0; k < n / 2; k++) {
        double complex t = cexp(-2 * I * 3.14159 * k / n) * out[k + n / 2];
        out[k + n / 2] = out[k] - t;
        out[k] += t;
    }
}

static void in_place(double *x, int n)
{
    if (n < 2)
        return;
    double *even = malloc(n / 2 * sizeof *x), *odd = malloc(n / 2 * sizeof *x);
    for (int k = 0; k < n / 2; k++)
        even[k] = x[2 * k], odd[k] = x[2 * k + 1];
    in_place(even, n / 2); /* tasks: guarded */
    in_place(odd, n / 2);
    for (int k = 0; k < n / 2; k++)
        x[k] = even[k] + odd[k], x[k + n / 2] = even[k] - odd[k];
    free(even);
    free(odd);
}

/* Two calls add to each quarter of `c`, and keep their order. */
static void multiply(double *c, const double *a, const double *b, int n, int row)
{
    if (n <= 4) {
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                for (int k = 0; k < n; k++)
                    c[i * row + j] += a[i * row + k] * b[k * row + j];
        return;
    }
    int h = n / 2, down = h * row;
    multiply(c, a, b, h, row); /* tasks: guarded */
    multiply(c, a + h, b + down, h, row);
    multiply(c + h, a, b + h, h, row);
    multiply(c + h, a + h, b + down + h, h, row);
    multiply(c + down, a + down, b, h, row);
    multiply(c + down, a + down + h, b + down, h, row);
    multiply(c + down + h, a + down, b + h, h, row);
    multiply(c + down + h, a + down + h, b + down + h, h, row);
}

static void quarters(int top, int left, int size, double level)
{
    if (size == 1) {
        grid[top][left] = grid[top][left] / 3 + level;
        return;
    }
    for (int part = 0; part < 2; part++)
        for (int side = 0; side < 2; side++)
            quarters(top + part * (size / 2), left + side * (size / 2), size / 2, level / 2 + part - side); /* tasks: guarded */
}

/* Each cell reads the one that another call may have written last. */
static void anywhere(int lo, int hi, double *v, const int *next)
{
    if (hi - lo == 1) {
        v[lo] += v[next[lo]];
        return;
    }
    anywhere(lo, (lo + hi) / 2, v, next); /* tasks: sequential */
    anywhere((lo + hi) / 2, hi, v, next);
}

static void falling(double *v, int n);

static void rising(double *v, int n)
{
    if (n < 2)
        return;
    rising(v, n / 2); /* tasks: guarded */
    falling(v + n / 2, n - n / 2);
    for (int k = 1; k < n; k++)
        v[k] += v[k - 1] / 8;
}

static void falling(double *v, int n)
{
    if (n < 2)
        return;
    for (int k = n - 1; k > 0; k--)
        v[k - 1] -= v[k] / 8;
    falling(v, n / 3); /* tasks: guarded */
    rising(v + n / 3, n - n / 3);
}

static void show(const double *v, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum = sum / 1.01 + v[i];
    printf("%a\n", sum);
}

int main(void)
{
    enum { CELLS = SIDE * SIDE };
    static double a[CELLS], b[CELLS], c[CELLS];
    static double complex x[CELLS], y[CELLS];
    static int next[CELLS];
    for (int i = 0; i < CELLS; i++)
        x[i] = a[i] = sin(i), b[i] = cos(i), next[i] = i * 7 % CELLS;
    fft(y, x, CELLS, 1), fft(x, y, CELLS, 1), show((double *)x, 2 * CELLS);
    in_place(a, CELLS), show(a, CELLS);
    multiply(c, a, b, SIDE, SIDE), show(c, CELLS);
    /* The product overwrites one of its factors, and then rows overlap. */
    multiply(b, b, c, SIDE / 2, SIDE), multiply(c, a, a, SIDE / 2, 5), show(b, CELLS), show(c, CELLS);
    quarters(0, 0, SIDE, 1), show(grid[0], CELLS);
    anywhere(0, CELLS, a, next), show(a, CELLS);
    rising(a, CELLS), falling(a, CELLS), show(a, CELLS);
    return 0;
}
