#include <math.h>
#include <stdio.h>

static double wave[100000];

int main(void)
{
    int count = 0;
    for (int i = 0; i < 100000; i++)
        wave[i] = sin(i);
    #pragma omp parallel for 
    for (int i = 1; i < 100000; i++)
        count = (3 * count + (wave[i] > 0)) % 1000;
    printf("%d\n", count);
    return 0;
}
