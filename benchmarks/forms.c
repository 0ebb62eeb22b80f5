/* One loop for each form of code that omplizer writes. scripts/forms times them on one thread against this file. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROWS = 400, COLUMNS = 400, N = ROWS * COLUMNS, REPEATS = 100, LARGE = 20000 };
static double x[N], y[N], result;
static int label[N], place[N], marks[N];

#define FORM(name) __attribute__((noinline)) static void name(double *to, const double *from, int n)

FORM(plain) {
    for (int i = 0; i < n; i++) /* form */
        y[i] = x[i] / (1 + x[i]);
}

FORM(guarded) {
    for (int i = 0; i < n; i++) /* form */
        to[i] = from[i] / (1 + from[i]);
}

FORM(integer_sum) {
    long sum = 0;
    for (int i = 0; i < n; i++) /* form */
        sum += label[i] * label[i] % 7;
    result += sum;
}

FORM(maximum) {
    double most = 0;
    for (int r = 1; r < n / COLUMNS; r++) /* form */
        for (int c = 1; c < COLUMNS; c++) {
            double change = fabs(x[r * COLUMNS + c] - x[r * COLUMNS + c - 1]);
            if (change > most)
                most = change;
        }
    result += most;
}

FORM(argmin) {
    double least = 1e9;
    int where = 0;
    for (int i = 0; i < n; i++) /* form */
        if (x[i] * label[i] < least)
            least = x[i] * label[i], where = i;
    result += least + where;
}

FORM(last_assigned) {
    double last = 0;
    for (int i = 0; i < n; i++) /* form */
        if (label[i] < 50)
            last = x[i] / 3;
    result += last;
}

FORM(numbered) {
    double *at = y;
    for (int left = n; left-- > 0;) /* form */
        *at++ = x[left] / 3;
}

FORM(heap_copy) {
    double work[LARGE];
    for (int r = 0; r < 4; r++) { /* form */
        for (int k = 0; k < LARGE; k++)
            work[k] = x[k] / (r + 2);
        for (int k = 0; k < LARGE / 2; k++)
            y[r * (LARGE / 2) + k] = work[2 * k] + work[LARGE - 1 - k];
    }
}

FORM(counting_member) {
    struct { int at, step; } job = {0, 3};
    for (job.at = 0; job.at < n; job.at++) /* form */
        y[job.at] = x[job.at] / job.step;
}

FORM(restored) {
    double dot = 0;
    for (int r = 0; r < n / COLUMNS; r++) { /* form */
        for (int c = 0; c < COLUMNS; c++)
            dot += x[r * COLUMNS + c] * x[c];
        y[r] = dot;
        dot = 0;
    }
}

FORM(wrap_around) {
    double previous = 0;
    for (int i = 0; i < n; i++) { /* form */
        double current = x[i] / 3;
        y[i] = current - previous;
        previous = current;
    }
}

FORM(inherited) {
    double fee = 0;
    for (int i = 0; i < n; i++) { /* form */
        if (label[i] < 50)
            fee = x[i] + 1;
        else if (label[i] < 100)
            fee = x[i] * 2;
        y[i] = fee / (2 + fee);
    }
}

FORM(same_value) {
    for (int i = 0; i < n; i++) /* form */
        marks[place[i] / 2] = 1;
}

static double scaled(double value) {
    static double unit;
    if (unit == 0)
        unit = x[5];
    return value / unit;
}

FORM(first_use) {
    for (int i = 0; i < n; i++) /* form */
        y[i] = scaled(x[i]);
}

FORM(error_path) {
    for (int i = 0; i < n; i++) { /* form */
        assert(x[i] >= 0);
        y[i] = x[i] / (1 + x[i]);
    }
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

/* The best of many short runs, which other work on the machine seldom spoils. */
#define TIME(name)                                   \
    do {                                             \
        double best = 1e9;                           \
        for (int run = 0; run < REPEATS; run++) {    \
            double start = now();                    \
            for (int again = 0; again < 4; again++)  \
                name(argc > 9 ? x : y, x, n);        \
            best = fmin(best, now() - start);        \
        }                                            \
        fprintf(stderr, "%s %.9f\n", #name, best);   \
        printf("%s %a %a\n", #name, result, y[n / 3]); \
    } while (0)

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : N;
    for (int i = 0; i < N; i++)
        x[i] = i % 977 * 0.125, label[i] = i / 50 % 100, place[i] = i * 7 % N;
    TIME(plain);
    TIME(guarded);
    TIME(integer_sum);
    TIME(maximum);
    TIME(argmin);
    TIME(last_assigned);
    TIME(numbered);
    TIME(heap_copy);
    TIME(counting_member);
    TIME(restored);
    TIME(wrap_around);
    TIME(inherited);
    TIME(same_value);
    TIME(first_use);
    TIME(error_path);
    return marks[1] != 1;
}
