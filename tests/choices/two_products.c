/* Two nests, so that a choice can name one. */
#include "arrays.h"

static void run(int n, int m, int p) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            for (int k = 0; k < p; k++)
                c[i][j] += a[i][k] * b[k][j];
    puts("between");
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            for (int k = 0; k < p; k++)
                a[i][j] += c[i][k] * b[k][j];
}
