/* Copyright and licence. */
#include <stdio.h>

static int level[90000];

static void step(int n, int time)
{
    for (int i = 0; i < n; i++) {
        level[i] += (i ^ time) / 0.25;
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int time = 0; level[7] < 9000; time++)
        step(argc * 80000, time);
    printf("%d\n", level[79999]);
    return 0;
}
