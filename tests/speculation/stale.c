/* Run too early, some iterations read a zero, and then do what no real one does. */
#include "show.h"
#include <stdlib.h>
#define N 3000
static int from[N], ready[N], *pointers[N];
static unsigned out[N];

static int descend(int left, int by) { return left <= 0 ? 0 : descend(left - by, by) * 3 % 1001 + ready[0]; }
static void mark(int *where, int by) { where[by ? by % 4 : -40] = by; }

int main(void) {
    for (int i = 0; i < N; i++)
        from[i] = i % 100 == 99 ? i - 12 : i;
#define RESET() for (int i = 0; i < N; i++) ready[i] = 0
    for (int i = 0; i < N; i++) { /* speculate: keeps; squashes */
        ready[i] = i + 1, pointers[i] = &from[i];
        out[i] += 100000 / ready[from[i]] + *pointers[from[i]];
    }
    RESET();
    for (int i = 0; i < N; i++) { /* speculate: keeps; squashes */
        ready[i] = i % 7 + 1;
        out[i] += descend(30, ready[from[i]]);
    }
    RESET();
    for (int i = 0; i < N; i++) { /* speculate: keeps; squashes */
        ready[i] = i % 7 + 1;
        for (volatile int left = 20, by = ready[from[i]]; left > 0; left -= by)
            out[i] = left;
    }
    RESET();
    for (int i = 0; i < N; i++) { /* speculate: keeps; squashes */
        int near[4] = { 0 }, by = (ready[i] = i % 7 + 1, ready[from[i]]);
        for (int k = 0; k < (by ? 4 : 4000); k++)
            near[k] = k;
        mark(near, by);
        int sized[by ? by : 1 << 29];
        sized[0] = near[1];
        out[i] += sized[0] + near[by % 4];
    }
    /* Each draw changes this array. */
    static unsigned state[32];
    initstate(1, (char *)state, sizeof state);
    for (int i = 0; i < N; i++) { /* speculate: squashes */
        out[i] += descend(30, state[9] % 7 + 1);
        out[i] += random() % 9;
    }
    SHOW(out);
    return 0;
}
