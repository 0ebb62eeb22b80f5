/* Nearly all the time is in a floating-point sum. */
#include <math.h>
#include <stdio.h>

int main(void)
{
    double sum = 0;
    for (int i = 1; i < 3000000; i++)
        sum += sin(i) / sqrt(i);
    printf("sum %.17g\n", sum);
    return 0;
}
