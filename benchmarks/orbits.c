/* Lyapunov exponents of the logistic map at random rates. The draws, the sum and the printing keep their order.
 * Usage: orbits [orbits] [steps] */
#define _POSIX_C_SOURCE 199309L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec ts;
    clock_gettime(CLOCK_MONOTONIC, &ts);
    return ts.tv_sec + 1e-9 * ts.tv_nsec;
}

static double exponent(double rate, int steps)
{
    double x = 0.3, sum = 0;
    for (int step = 0; step < steps; step++) {
        x = rate * x * (1 - x);
        sum += log(fabs(rate * (1 - 2 * x)) + 1e-300);
    }
    return sum / steps;
}

int main(int argc, char **argv)
{
    int orbits = argc > 1 ? atoi(argv[1]) : 40000, steps = argc > 2 ? atoi(argv[2]) : 5000;
    if (orbits < 1 || steps < 1) {
        fprintf(stderr, "usage: orbits [orbits >= 1] [steps >= 1]\n");
        return 2;
    }

    double total = 0, start = now();
    for (int orbit = 0; orbit < orbits; orbit++) { /* hot */
        double rate = 3.5 + rand() / (2.0 * RAND_MAX);
        double found = exponent(rate, steps);
        total += found;
        if (found < -0.5)
            printf("stable at %.9f: %.9f\n", rate, found);
    }
    fprintf(stderr, "hot_seconds=%.6f\n", now() - start);

    printf("mean %.17g\n", total / orbits);
    return 0;
}
