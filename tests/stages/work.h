/* Costly, uneven work, and a file of numbers to read. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned work(unsigned key)
{
    for (unsigned round = 0; round < 300 + key % 7 * 200; round++)
        key = (key ^ key >> 13) * 2654435761u + round;
    return key >> 4;
}

static inline unsigned hash(const char *text)
{
    unsigned sum = 0;
    while (*text)
        sum = work(sum + *text++);
    return sum;
}

static inline FILE *numbers(int count)
{
    FILE *file = tmpfile();
    for (int i = 0; i < count; i++)
        fprintf(file, "%d %.*s\n", i * 13 % 83, 1 + i % 9, "abcdefghi");
    rewind(file);
    return file;
}
