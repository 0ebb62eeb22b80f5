#include <math.h>

#ifndef SPACING
#define SPACING 1
#endif

void store_elsewhere(double *to, int i) {
#ifdef REMEMBER
    static double last;
    i = (int)(last = last / 2 + i) / 2;
#endif
    to[i * SPACING] = sin(to[i * SPACING] + i);
}
