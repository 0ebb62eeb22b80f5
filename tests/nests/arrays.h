/* The arrays of a test, and a main that gives its `run` the three sizes on the command line. */
#include "show.h"
#include <stdlib.h>
#define SIDE 300
static double a[SIDE][SIDE], b[SIDE][SIDE], c[SIDE][SIDE];
static float line[3 * SIDE * SIDE];
static void run(int n, int m, int p);

int main(int argc, char **argv) {
    for (int at = 0; at < 3 * SIDE * SIDE; at++) {
        line[at] = rand() % 1000 / 3001.0f;
        (at % 3 == 0 ? a : at % 3 == 1 ? b : c)[at / 3 / SIDE][at / 3 % SIDE] = rand() % 1000 / 1001.0;
    }
    if (argc == 4)
        run(atoi(argv[1]), atoi(argv[2]), atoi(argv[3]));
    SHOW(a), SHOW(b), SHOW(c), SHOW(line);
    return 0;
}
