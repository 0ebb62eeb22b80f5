/* Smooths a field. Usage: smooth [points] */
#include "field.h"
#include <stdio.h>
#include <stdlib.h>

int steps = 20;

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 100000;
    double *now = field_new(n), *next = field_new(n);
    for (int step = 0; step < steps; step++) {
        field_smooth(n, next, now);
        field_soften(n, now, next);
    }
    printf("%.17g\n", field_sum(n, now));
    free(now);
    free(next);
    return 0;
}
