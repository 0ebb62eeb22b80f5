/* Escape times over a part of the Mandelbrot set. Usage: mandelbrot [SIZE [LIMIT]] */
#include <stdio.h>
#include <stdlib.h>

static int escape_time(double re, double im, int limit)
{
    double x = 0, y = 0;
    int count = 0;
    while (count < limit && x * x + y * y <= 4) {
        double next_x = x * x - y * y + re;
        y = 2 * x * y + im;
        x = next_x;
        count++;
    }
    return count;
}

static void render(int size, int limit, int *image)
{
    for (int row = 0; row < size; row++) {
        for (int column = 0; column < size; column++) {
            double re = -2.0 + 2.5 * column / size;
            double im = -0.75 + 2.0 * row / size;
            image[row * size + column] = escape_time(re, im, limit);
        }
    }
}

int main(int argc, char **argv)
{
    int size = argc > 1 ? atoi(argv[1]) : 1000;
    int limit = argc > 2 ? atoi(argv[2]) : 1500;
    if (size < 1 || size > 40000 || limit < 1) {
        fprintf(stderr, "usage: %s [SIZE [LIMIT]]\n", argv[0]);
        return 2;
    }

    int *image = malloc((size_t)size * size * sizeof *image);
    if (!image) {
        fprintf(stderr, "out of memory\n");
        return 1;
    }
    render(size, limit, image);

    unsigned long long checksum = 0;
    int inside = 0;
    for (int i = 0; i < size * size; i++) {
        checksum = checksum * 31 + image[i];
        inside += image[i] == limit;
    }
    printf("points inside %d\nchecksum %llu\n", inside, checksum);

    free(image);
    return 0;
}
