#include "mix.h"

unsigned mix(unsigned x)
{
    unsigned seed = 0;
    for (int k = 0; k < 400; k++)
        seed = (seed ^ x >> 3) * 2654435761u + k;
    return seed;
}
