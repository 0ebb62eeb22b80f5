/* C's less common ways to count, to call and to reach memory. */
#include "show.h"
#include <math.h>
#include <string.h>
#define N 2000

static unsigned data[N], from[N];
static int row;
extern unsigned elsewhere(unsigned *table, unsigned key);
extern unsigned (*pick(int which))(unsigned);

static unsigned at_row(void) { return data[from[row]] + row; }
static void swap(unsigned *a, unsigned *b) { unsigned t = *a; *a = *b; *b = t; }
static unsigned depth(unsigned x) { return x < 2 ? data[x] : 1 + depth(x / 2); }
static unsigned old_style(x, scale) unsigned x; float scale; { return x * scale + sizeof __func__; }

static unsigned counted(unsigned x) {
    static const unsigned primes[] = { 2, 3, 5, 7 };
    static unsigned calls = 5;
    if (x % 100 == 0)
        calls++;
    return x * primes[x % 4] + calls;
}

static void grid(int n, int m, double cells[n][m]) {
    typedef struct { int i, j; } Place;
    enum { REACH = 3 };
    for (int k = 0; k < n * m; k++) { /* speculate: keeps */
        Place place = { from[k] / m % n, from[k] % m };
        double window[m];
        for (int j = 0; j < m; j++)
            window[j] = cells[place.i][j];
        cells[k / m][k % m] += window[(place.j + REACH) % m] / 2 + 1;
    }
}

int main(int argc, char **argv) {
    (void)argv;
    for (int i = 0; i < N; i++)
        data[i] = i * 7, from[i] = i % 97 == 96 ? i - 5 : i;
    for (row = 0; row < N; row++) /* speculate: keeps; squashes */
        data[row] = at_row();
    int left = N, odd = 1;
    unsigned *next = data;
    while (left--) { /* speculate: keeps */
        *next++ += data[from[N - 1 - left] / 2] + odd;
        odd += 2;
    }
    SHOW(left), SHOW(odd), SHOW(row);
    for (register int i = N - 1; i >= 0; i -= 3) { /* speculate: keeps */
        unsigned pair[2] = { data[from[i] / 3], i };
        swap(&pair[i % 2], i % 50 ? &pair[0] : &data[i / 2]);
        data[i] = depth(pair[0]) + old_style(pair[1] % 9, 1.5) + counted(i);
    }
    double (*curve)(double) = argc > 5 ? sin : cos;
    for (int i = 0; i < N; i++) /* speculate: keeps */
        data[i] = pick(i % 3)(data[from[i] / 2]) + elsewhere(data, i) + (unsigned)(9 + 9 * curve(i));
    static struct __attribute__((packed)) { char tag; long value; unsigned low : 5, high : 9; } packed[N];
    static union { unsigned word; unsigned char bytes[4]; } mixed[N];
    for (int i = 0; i < N; i++) { /* speculate: keeps; squashes */
        int exponent;
        frexp(i, &exponent);
        mixed[i].bytes[i % 4] = exponent;
        packed[i].value += mixed[from[i]].word + packed[from[i]].high + packed[i / 2].value;
        switch (i % 200) {
        case 0: packed[i].high = i; /* fall through */
        case 1: goto done;
        }
        packed[i].tag = strlen("four") + i;
    done:;
    }
    double cells[40][argc + 29];
    memset(cells, 0, sizeof cells);
    grid(40, argc + 29, cells);
    SHOW(data), SHOW(packed), SHOW(mixed), SHOW(cells);
    return counted(0) % 100;
}
