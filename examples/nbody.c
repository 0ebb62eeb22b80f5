/* Gravity between every pair of bodies. Usage: nbody [BODIES [STEPS]] */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define TIME_STEP 0.001
#define SOFTENING 0.01

typedef struct {
    double x, y, z;
} Vector;

static double random_coordinate(void)
{
    static unsigned long state = 1;
    state = (state * 1103515245 + 12345) % 2147483648UL;
    return state / 1073741824.0 - 1;
}

static void accelerate(int n, const Vector *position, const double *mass, Vector *velocity)
{
    for (int i = 0; i < n; i++) {
        double ax = 0, ay = 0, az = 0;
        for (int j = 0; j < n; j++) {
            double dx = position[j].x - position[i].x;
            double dy = position[j].y - position[i].y;
            double dz = position[j].z - position[i].z;
            double squared = dx * dx + dy * dy + dz * dz + SOFTENING;
            double pull = mass[j] / (squared * sqrt(squared));
            ax += dx * pull;
            ay += dy * pull;
            az += dz * pull;
        }
        velocity[i].x += TIME_STEP * ax;
        velocity[i].y += TIME_STEP * ay;
        velocity[i].z += TIME_STEP * az;
    }
}

static void move(int n, Vector *position, const Vector *velocity)
{
    for (int i = 0; i < n; i++) {
        position[i].x += TIME_STEP * velocity[i].x;
        position[i].y += TIME_STEP * velocity[i].y;
        position[i].z += TIME_STEP * velocity[i].z;
    }
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 4000;
    int steps = argc > 2 ? atoi(argv[2]) : 20;
    if (n < 1 || steps < 0) {
        fprintf(stderr, "usage: %s [BODIES [STEPS]]\n", argv[0]);
        return 2;
    }

    Vector *position = malloc(n * sizeof *position);
    Vector *velocity = calloc(n, sizeof *velocity);
    double *mass = malloc(n * sizeof *mass);
    if (!position || !velocity || !mass) {
        fprintf(stderr, "out of memory\n");
        return 1;
    }
    for (int i = 0; i < n; i++) {
        position[i].x = random_coordinate();
        position[i].y = random_coordinate();
        position[i].z = random_coordinate();
        mass[i] = (2 + random_coordinate()) / n;
    }

    for (int step = 0; step < steps; step++) {
        accelerate(n, position, mass, velocity);
        move(n, position, velocity);
    }

    double energy = 0, moment = 0;
    for (int i = 0; i < n; i++) {
        Vector p = position[i], v = velocity[i];
        energy += mass[i] * (v.x * v.x + v.y * v.y + v.z * v.z) / 2;
        moment += mass[i] * (p.x * p.x + p.y * p.y + p.z * p.z);
    }
    printf("kinetic energy %.17g\nmoment of inertia %.17g\n", energy, moment);

    free(position);
    free(velocity);
    free(mass);
    return 0;
}
