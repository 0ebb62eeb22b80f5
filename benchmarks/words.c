/* Counts the words of a file in an unsorted table. They are random, and the k-th most common has about 1/k of them.
 * Usage: words [words] [different ones] */
#define _POSIX_C_SOURCE 199309L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct entry {
    char word[16];
    long count;
};

static double now(void)
{
    struct timespec ts;
    clock_gettime(CLOCK_MONOTONIC, &ts);
    return ts.tv_sec + 1e-9 * ts.tv_nsec;
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 400000, different = argc > 2 ? atoi(argv[2]) : 3000;
    if (n < 1 || different < 1) {
        fprintf(stderr, "usage: words [words >= 1] [different ones >= 1]\n");
        return 2;
    }
    struct entry *table = calloc(different, sizeof *table);
    FILE *in = tmpfile();
    if (!table || !in) {
        fprintf(stderr, "out of room\n");
        return 1;
    }
    for (int i = 0; i < n; i++)
        fprintf(in, "%x\n", (unsigned)pow(different, rand() / (RAND_MAX + 1.0)) * 2654435761u);
    rewind(in);

    char word[16];
    int used = 0;
    double start = now();
    while (fscanf(in, "%15s", word) == 1) { /* hot */
        int at = 0;
        while (at < used && strcmp(table[at].word, word) != 0)
            at++;
        if (at == used)
            strcpy(table[used++].word, word);
        table[at].count++;
    }
    fprintf(stderr, "hot_seconds=%.6f\n", now() - start);

    for (int at = 0; at < used; at++)
        printf("%s %ld\n", table[at].word, table[at].count);
    free(table);
    return 0;
}
