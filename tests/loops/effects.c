/* What calls do, and paths that a test on entry can rule out. With an argument they are taken. */
#include "show.h"
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#define N 400
static int out[N], verbose, depth;
static double logs[N];

static int twice(int x) { return 2 * x; }
static int thrice(int x) { return 3 * x; }
static int ordered(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static int is_odd(int x);
static int is_even(int x) { return x == 0 || is_odd(x - 1); }
static int is_odd(int x) { return x != 0 && is_even(x - 1); }

static int deepest(int x) {
    depth = depth * 3 % 1000 + 1;
    return x ? deepest(x / 2) : depth;
}

static int scaled(int x, int mode) {
    if (mode < 1 || mode > 2) {
        printf("bad mode\n");
        exit(0);
    }
    return x * mode;
}

static void calls(int (*f)(int)) {
    for (int i = 0; i < N; i++) /* expect: parallel */
        out[i] = f(i) + is_even(i % 20) + !!isdigit(i % 128);
    for (int i = 0; i < N; i++) /* expect: speculative; says dependence on `depth`; says (in deepest) */
        out[i] += deepest(i);
    for (int i = 0; i < N; i++) { /* expect: parallel */
        int three[3] = {i % 7, i % 5, i % 3};
        char text[16];
        qsort(three, 3, sizeof(int), ordered);
        snprintf(text, sizeof text, "%d", i * three[1]);
        out[i] += (int)strlen(text);
    }
    for (int i = 0; i < N; i++) /* expect: sequential; says `rand` changes the C library's own state */
        out[i] += rand() % 3;
}

static void errors(void) {
    errno = 0;
    for (int i = 0; i < N; i++) /* expect: parallel; writes monotonic: dynamic */
        for (int j = 0; j < i % 30; j++)
            logs[i] += j == 3 ? log(i == 37 ? -1 : i == 215 ? 0 : 1) : 1;
    printf("%d\n", errno);
    for (int i = 0; i < N; i++) { /* expect: sequential; says `errno` is used inside the loop */
        errno = 0;
        logs[i] = sqrt(i % 9 - 1.0);
        out[i] += errno;
    }
}

static void switches(int mode, double noise) {
    for (int i = 0; i < N; i++) { /* expect: guarded; says `verbose` is 0; writes !verbose */
        if (out[i] % 100 == 1 && verbose)
            printf("element %d\n", i);
        if (out[i] < 0)
            goto next;
        out[i] += 1;
    next:;
    }
    for (int i = 0; i < N; i++) { /* expect: guarded */
        if (noise > 0.5)
            out[i] += rand() % 2;
        out[i] += scaled(i, mode);
    }
    for (int i = 0; i < N; i++) /* expect: speculative; says `exit` may leave the loop; says (in scaled) */
        out[i] += scaled(i, 1 + out[i] % 2);
    for (int i = 0; i < N; i++) { /* expect: speculative; says `break` may leave the loop */
        if (verbose)
            break;
        out[i]++;
    }
}

int main(int argc, char **argv) {
    (void)argv;
    verbose = argc > 1;
    calls(argc > 1 ? twice : thrice);
    errors();
    switches(2, argc > 1);
    SHOW(out);
    switches(argc > 1 ? 3 : 1, 0);
    SHOW(out);
    return 0;
}
