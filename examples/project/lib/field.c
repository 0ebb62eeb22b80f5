#include "field.h"

#include "config.h"
#include <stdlib.h>

static void fill(int n, double *values)
{
    for (int i = 0; i < n; i++)
        values[i] = i % 17 / 17.0;
}

double *field_new(int n)
{
    double *values = malloc(n * sizeof *values);
    if (!values)
        abort();
    fill(n, values);
    return values;
}

void field_smooth(int n, double *to, const double *from)
{
    for (int i = 1; i < n - 1; i++)
        to[i] = from[i] + SMOOTHING * sin(from[i - 1] - 2 * from[i] + from[i + 1]);
}

double field_sum(int n, const double *values)
{
    double sum = 0;
    for (int i = 0; i < n; i++)
        sum += values[i];
    return sum;
}
