#include "mix.h"
#include <stdio.h>
#include <string.h>

static unsigned cells[20000];

int main(void)
{
    for (int i = 0; i < 20000; i++)
        cells[i] = mix(i);
    printf("%u %s\n", cells[19999], strstr(__FILE__, "bfca") ? __FILE__ : "named as it was");
    return 0;
}
