/* Each loop lists all that it carries, as KIND(SOURCE>SINK,ITERATIONS,MIN..MAX). The source and the
   sink are lines, counted from the loop's own. */
#include <alloca.h>
#include <stdlib.h>
#include <string.h>

struct flags {
    unsigned ready : 1, count : 7;
    char apart;
};

static int a[100], b[100], calls;

static int through(int *pointer, int value)
{
    int *copy = &value;
    *pointer = *copy += 1;
    return *pointer;
}

int main(void)
{
    int i, j, last = 0;
    register int sum = 0;
    char text[16] = "";
    struct flags flags[10] = {{0}};

    for (i = 0; i < 100; i++) /* expect: carries= */
        a[i] = a[i] + i;
    for (i = 3; i < 100; i++) /* expect: carries=flow(1>1,94,3..3) */
        a[i] = a[i - 3] + 1;
    for (i = 0; i < 99; i++) { /* expect: carries=anti(1>2,98,1..1) */
        b[i] = a[i + 1];
        a[i] += 1;
    }
    for (i = 0; i < 100; i++) /* expect: carries=output(2>2,2,10..80) */
        if (i == 5 || i == 15 || i == 95)
            last = i;
    for (i = 0; i < 10; i++) /* expect: carries=flow(1>1,9,1..1);output(1>1,9,1..1) */
        sum += i;
    for (i = 0; i < 10; i++) /* expect: carries=flow(1>1,9,1..1);output(1>1,9,1..1) */
        calls++;

    for (int row = 1; row < 10; row++) /* expect: carries=flow(2>2,8,1..1) */
        for (int column = 0; column < row; column++) /* expect: carries= */
            b[row * 10 + column] = b[(row - 1) * 10 + column];
    for (i = 0; i < 4; i++) { /* expect: carries=output(2>2,3,1..1);anti(3>4,3,1..1);flow(4>3,3,1..3) */
        int seen = 0;
        for (j = 0; j < 4; j++) /* expect: carries=flow(1>1,12,1..1);output(1>1,12,1..1) */
            seen += a[j];
        a[i] = seen;
    }

    for (i = 0; i < 10; i++) { /* expect: carries= */
        int local, result = through(&local, i), row[4];
        int *block = malloc(4 * sizeof *block);
        through(&row[1], result);
        through(block, row[1]);
        block = realloc(block, 4000);
        through(alloca(sizeof(int)), block[0]);
        free(block);
    }

    for (i = 0; i < 16; i++) /* expect: carries= */
        text[i] += 1;
    for (i = 1; i < 10; i++) /* expect: carries=flow(1>1,8,1..1) */
        flags[i].count = flags[i - 1].count + 1;
    for (i = 1; i < 10; i++) /* expect: carries= */
        flags[i].ready = flags[i - 1].apart;
    for (i = 1; i < 10; i++) /* expect: carries=flow(1>1,8,1..1) */
        memcpy(&a[i * 10], &a[(i - 1) * 10], 10 * sizeof *a);
    for (i = 0; i < 10; i++) /* expect: carries=output(1>1,9,1..1) */
        memset(text, i, sizeof text);

    a[0] = 1;
    for (i = 0; a[i]; i++) /* expect: carries=flow(1>0,5,1..1) */
        a[i + 1] = i < 4;
    return !(last == 95 && sum == 45 && calls == 10 && flags[9].count == 9 && text[3] == 9 && i == 5);
}
