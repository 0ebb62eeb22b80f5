/* Usage: springs CELLS STEPS */
#include <stdio.h>
#include <stdlib.h>

static double position[1000], speed[1000];

int main(int argc, char **argv)
{
    int cells = atoi(argv[1]), steps = atoi(argv[2]);
    double sum = 0;
    for (int i = 0; i < cells; i++)
        position[i] = sum = sum * 0.9 + i % 5;
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < cells; i++)
            speed[i] -= position[i] / 64;
        for (int i = 0; i < cells; i++)
            position[i] += speed[i] / 64;
    }
    for (int i = 0; i < cells; i++)
        sum = sum * 0.999 + position[i];
    printf("%a\n", sum);
    return argc != 3;
}
