#include <stdio.h>

int main(void) {
    double sum = 0;
    for (int i = 1; i < 20000000; i++) /* sum */
        sum += 1.0 / i;
    printf("%.9g\n", sum);
    return 0;
}
