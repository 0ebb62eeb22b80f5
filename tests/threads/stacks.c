/* Each case needs more stack than the 2 MB that a thread gets under `ulimit -s unlimited`, once LENGTH is large. */
#include <stdio.h>
#ifndef LENGTH
#define LENGTH 100
#endif
struct path { double at[LENGTH]; };
static double out[8], shared_scratch[LENGTH];

static double walk(double *path, int length, int seed) {
    int k = 0;
    path[0] = seed;
    while (++k < length)
        path[k] = path[k - 1] * 0.5 + path[k / 2] * 0.25 + 1;
    return path[length - 1];
}
static double in_array(int seed) { double path[LENGTH]; return walk(path, LENGTH, seed); }
static double in_struct(int seed) { struct path path; return walk(path.at, LENGTH, seed); }
static double in_vla(int length, int seed) { double path[length]; return walk(path, length, seed); }
static double descend(int depth, int seed) {
    double path[20], here = walk(path, 20, seed);
    return depth ? descend(depth - 1, seed + 1) * 0.5 + walk(path, 20, (int)here) : here;
}

int main(int count, char **words) {
    int i, length = LENGTH + count;
    switch (words[1][0]) {
    case 'a':
        for (i = 0; i < 8; i++) out[i] = in_array(i); /* parallel */
        break;
    case 's':
        for (i = 0; i < 8; i++) out[i] = in_struct(i); /* parallel */
        break;
    case 'v':
        for (i = 0; i < 8; i++) out[i] = in_vla(length, i); /* parallel */
        break;
    case 'r':
        for (i = 0; i < 8; i++) out[i] = descend(length / 20, i); /* parallel */
        break;
    case 'p':
        for (i = 0; i < 8; i++) { /* parallel */
            shared_scratch[0] = i * 0.5;
            out[i] = shared_scratch[0] + i;
        }
    }
    for (i = 0; i < 8; i++) printf("%.17g\n", out[i]);
    return 0;
}
