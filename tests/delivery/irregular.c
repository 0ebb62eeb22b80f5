/* A loop that can only be speculated, whose clones copy macros, a struct, a table and a callee. */
#include <assert.h>
#include <math.h>
#include <stdio.h>

#ifndef SLOTS
#define SLOTS 2000
#endif
#ifndef DAMPING
#define DAMPING 0.3
#endif
#ifndef TERMS
#define TERMS 20
#endif

struct cell {
    double weights[TERMS];
    double value;
};

static struct cell cells[SLOTS];
static long calls;

static double settle(double x) {
    double terms[TERMS];
#ifdef COUNTED
    calls = calls * 3 % 1001 + (long)(x * 100);
#endif
    for (int k = 0; k < TERMS; k++)
        terms[k] = x = 1 + DAMPING * sin(x);
    assert(x > 0);
    return terms[TERMS / 2] + x;
}

int main(void) {
    double sum = 0;
    for (int i = 0; i < SLOTS; i++) {
        struct cell other = cells[(int)(cells[i].value + i * 7919L) % SLOTS];
        cells[i].value = settle(other.value + i) + sizeof other;
    }
    for (int i = 0; i < SLOTS; i++)
        sum = sum / 2 + cells[i].value;
    printf("%a %ld\n", sum, calls);
    return 0;
}
