/* Usage: soak SEED CONFLICTS_PER_THOUSAND. Each loop suits another mechanism. */
#include "show.h"
#include <stdlib.h>
#define N 1500
static unsigned long state;
static unsigned cells[N], *rows[N], list[N], scratch[8], best[4];
static int from[N], length;
static double sum;

static unsigned draw(void) { return (state = state * 6364136223846793005UL + 1442695040888963407UL) >> 33; }

static unsigned mix(unsigned x) {
    for (unsigned k = x % 16; k < 24; k++)
        x = (x ^ x >> 13) * 2654435761u + 1;
    return x;
}

static unsigned shuffle(int i) {
    for (int k = from[i] != i; k < 8; k++)
        scratch[k] = mix(i + k);
    sum += scratch[i % 8] * 1e-3;
    return scratch[0] ^ scratch[7];
}

int main(int argc, char **argv) {
    state = argc > 2 ? atol(argv[1]) : 1;
    unsigned rate = argc > 2 ? atoi(argv[2]) : 10;
    int n = N - draw() % 1000;
    for (int i = 0; i < n; i++)
        from[i] = i && draw() % 1000 < rate ? i - 1 - (int)(draw() % (i < 50 ? i : 50)) : i;
    for (int i = 0; i < n; i++) { /* speculate: keeps */
        unsigned key = mix(i + best[i % 4]);
        if (from[i] != i)
            best[key % 4] = key;
        sum += key;
    }
    for (int i = 0; i < n; i++) { /* speculate: keeps; squashes */
        rows[i] = &cells[i];
        *rows[i] = i + 1;
        cells[i] += mix(*rows[from[i]]) % 1000 + 1000000 / cells[from[i]];
    }
    for (int i = 0; i < n; i++) { /* speculate: keeps */
        unsigned key = mix(cells[from[i]]);
        cells[i] = key;
        if (key % 2)
            list[length++] = key;
    }
    for (int i = 0; i < n; i++) { /* speculate: keeps */
        cells[i] ^= shuffle(i);
        if (i > 400 && cells[i] % 2000 == 0)
            break;
    }
    SHOW(cells), SHOW(list), SHOW(scratch), SHOW(best), SHOW(sum);
    return 0;
}
