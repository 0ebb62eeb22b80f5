#include "physics.h"
#include <math.h>
#include <stdlib.h>

#ifndef GRAVITY
#define GRAVITY 9.81
#endif
#ifndef AXES
#define AXES 3
#endif

#define ROW 20

struct pair { double low, high; };
static const struct box { struct pair range; } boxes[2][ROW] = {{{{1, 2}}}, {{{4, 8}}}};
static const double masses[] = {1, 2.5, 4, 8};
static double scale;
static struct { int count; double *heights; } ground;

void set_up(double given_scale, int count) {
    scale = given_scale, ground.count = count;
    ground.heights = realloc(ground.heights, count * sizeof *ground.heights);
    for (int at = 0; at < count; at++)
        ground.heights[at] = at * given_scale;
}

static double width(struct pair it) { return it.high - it.low; }

double energy(const particle *it) {
    double sum = 0;
    for (int axis = 0; axis < AXES; axis++)
        sum += squared(it->speed[axis]);
    return masses[it->kind] * sqrt(sum) * scale;
}

double potential(int at) {
    struct pair all = {ground.heights[at], ground.heights[ground.count - 1]};
    return GRAVITY * width(all) + boxes[at % 2][0].range.low;
}
