#include <stdio.h>

#define N 50000
#define SCALE(to, from, n) do { for (int k = 0; k < (n); k++) (to)[k] = 3 * (from)[k]; } while (0)

static int out[2 * N], label[N], weight[16];

int main(int argc, char **argv)
{
    (void)argv;
    weight[3] = argc - 1;
    for (int i = 1; i < N; i++)
        label[i] = (label[i - 1] * 5 + 3) % 16;
    for (int i = 0; i < N; i++) {
        weight[label[i]] = i;
        for (int k = 0; k < 16; k++)
            out[i] += weight[k] * k;
        weight[label[i]] = 0;
    }
    int *to = out + argc * N;
    if (argc)
        SCALE(to, out, argc * N);
    printf("%d %d\n", out[N - 1], out[2 * N - 1]);
    return 0;
}
