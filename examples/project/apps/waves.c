/* Adds up harmonics. Usage: waves [points] */
#include "field.h"
#include <stdio.h>
#include <stdlib.h>

int steps = HARMONICS;

static void fill(int n, double *values)
{
    for (int i = 0; i < n; i++)
        for (int k = 1; k <= steps; k++)
            values[i] += sin(1e-3 * k * i) / k;
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 100000;
    double *values = field_new(n);
    fill(n, values);
    field_soften(n, values, values);
    printf("%.17g\n", field_sum(n, values));
    free(values);
    return 0;
}
