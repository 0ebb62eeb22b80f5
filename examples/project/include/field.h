#ifndef FIELD_H
#define FIELD_H

#include <math.h>

double *field_new(int n);
void field_smooth(int n, double *to, const double *from);
double field_sum(int n, const double *values);

static inline void field_soften(int n, double *to, const double *from)
{
    for (int i = 0; i < n; i++)
        to[i] = tanh(from[i]) + 0.01 * cos(from[i]);
}

#endif
