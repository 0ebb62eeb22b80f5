/* Kernels whose callees stand in another file, with that file's variables, types and macros. */
#include "files/physics.h"
#include "show.h"
#include <stdlib.h>

#define SIZE 70
static particle all[SIZE];
static double energies[SIZE];
/* The other file has its own. */
static double scale = 3;
struct pair { double high, low; };
struct box { struct pair range; } unrelated;

double squared(double x) { return x * x * scale; }

int main(int argc, char **argv) {
    int n = argc > 2 ? atoi(argv[1]) : 0, m = argc > 2 ? atoi(argv[2]) : 0;
    for (int i = 0; i < SIZE; i++)
        all[i] = (particle){{i % 7, i % 5, i % 3}, i % 4};
    for (int round = 1; round < 3; round++) {
        set_up(round * 0.5, m + 1);
        for (int i = 0; i < n; i++) /* offload: bfca_masses */
            energies[i] += energy(&all[i]) + scale * potential(i % (m + 1));
    }
    SHOW(energies);
    return 0;
}
