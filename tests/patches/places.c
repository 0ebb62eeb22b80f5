#include <stdio.h>
#include <string.h>

#define HERE (__LINE__ + 1000 * strlen(__FILE__))

static long cells[70000];

__attribute__((noinline)) static void mark(long *to, const long *from, int n)
{
    for (int i = 0; i < n; i++) {
        long value = from[i];
        value += 1;
        value *= 3;
        value ^= i;
        value += HERE;
        value += 5;
        value *= 7;
        value ^= value >> 3;
        to[i] = value + __LINE__;
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    mark(cells + 35000 * argc, cells, 35000);
    printf("%ld %ld %ld\n", cells[35000], cells[69999], (long)HERE);
    return 0;
}
