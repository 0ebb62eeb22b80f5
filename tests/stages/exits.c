#include "work.h"
#include <assert.h>

static int first_hit(const unsigned *keys, int n, unsigned wanted)
{
    for (int i = 0; i < n; i++) /* expect: search */
        if (work(keys[i]) == wanted)
            return i;
    return -1;
}

/* Beyond the hit there are null pointers, divisions by zero and work without end. */
static unsigned hazards(int hit)
{
    static unsigned key = 9, *keys[4000];
    unsigned check = 0;
    int i;
    for (i = 0; i <= hit; i++)
        keys[i] = &key;
    for (i = 0; i < 4000; i++) { /* expect: search; tail check = */
        check = check * 3 + work(*keys[i] + i);
        if (work(*keys[i] + i) == work(key + hit))
            break;
    }
    check += i;
    for (i = 0; i < 4000; i++) /* expect: search */
        if (work(5000 / (hit + 1 - i)) == work(5000))
            break;
    check += i;
    for (i = 0;; i++) { /* expect: search */
        unsigned value = 2 * i + 1;
        while (i > hit && value != 0)
            value = work(value) | 1;
        if (work(value) == work(2 * hit + 1))
            goto found;
    }
found:
    return check + i;
}

static void counting(int wanted)
{
    unsigned marks[500] = {0}, small[4] = {0};
    int count = 0, k;
    for (k = 0; k < 500; k++) { /* expect: search; tail marks[k] = */
        marks[k] = work(k);
        if (work(k + 1) % 5 == 0 && ++count == wanted)
            break;
    }
    printf("%d %d %u %u\n", k, count, marks[k], marks[k + 1]);
    /* A later iteration could write anywhere on its thread's stack. */
    for (k = 0; k < 500; k++) { /* expect: refused */
        unsigned own[4] = {0};
        own[k] = work(k);
        if (work(own[k] + small[0]) % 2 || k == 3)
            break;
    }
    /* The numbers that later iterations draw could not be put back. */
    for (k = 0; k < 500; k++) /* expect: refused */
        if (work(rand()) % 50 == 0)
            break;
    for (k = 0; k < 500; k++) { /* expect: refused */
        unsigned *own = malloc(sizeof *own);
        *own = work(k);
        if (*own % 40 == 0)
            break;
        free(own);
    }
    printf("%d %d\n", k, rand());
}

static void streams(void)
{
    FILE *in = numbers(400);
    char line[32];
    int lines = 0;
    while (fgets(line, sizeof line, in)) { /* expect: search; head fgets */
        lines++;
        if (work(atoi(line) + line[3]) % 31 == 0)
            break;
    }
    printf("%d %ld %s", lines, ftell(in), line);
    while (fgets(line, sizeof line, in)) { /* expect: head if (line[0] */
        printf("%u\n", work(atoi(line)));
        if (line[0] == '8')
            break;
        printf("%u\n", work(line[1]));
    }
    printf("%ld %s", ftell(in), line);
    fclose(in);
}

static void check(unsigned value, int is_strict)
{
    if (is_strict && value % 37 == 0) {
        printf("cannot take %u\n", value);
        exit(3);
    }
}

int main(int argc, char **argv)
{
    unsigned keys[300];
    (void)argv;
    for (int i = 0; i < 300; i++)
        keys[i] = i % 100;
    printf("%d %d\n", first_hit(keys, 300, work(77)), first_hit(keys, 300, 1));
    printf("%u\n", hazards(90 + argc));
    counting(20 + argc);
    streams();
    for (int i = 0; i < 300; i++) { /* expect: tail printf */
        unsigned value = work(i);
        assert(value != 1);
        printf("%u\n", value);
        check(value, argc > 1);
    }
    return 0;
}
