/* Every way into and out of a loop. The program checks its own results, and is strict C89. */
#include <setjmp.h>
#include <stdlib.h>

#define REPEAT(n) for (k = 0; k < (n); k++)
#define CHECK(condition) do { if (!(condition)) abort(); } while (0)

static jmp_buf escape;
static int total;

static int find(int wanted)
{
    int i;
    for (i = 0; i < 100; i++) /* expect: entries=2 trips=104 */
        if (i == wanted)
            return i;
    return -1;
}

static int branch(int depth)
{
    int i, leaves = depth == 0;
    for (i = 0; depth > 0 && i < 2; i++) /* expect: entries=15 trips=14 */
        leaves += branch(depth - 1);
    return leaves;
}

static void duff(char *to, int count)
{
    int passes = (count + 3) / 4;
    switch (count % 4) {
    case 0: do { *to++ = 1; /* expect: entries=2 trips=5 */
    case 3:      *to++ = 1;
    case 2:      *to++ = 1;
    case 1:      *to++ = 1;
            } while (--passes > 0);
    }
}

static void throw_at(int when)
{
    int i;
    for (i = 0;; i++) /* expect: entries=1 trips=6 */
        if (i == when)
            longjmp(escape, 1);
}

static void at_exit(void)
{
    while (total > 0) /* expect: entries=1 trips=3 */
        total--;
}

int main(void)
{
    int i, j, k;
    char bytes[12] = {0};

    CHECK(find(3) == 3 && find(200) == -1 && branch(3) == 8);
    duff(bytes, 8);
    duff(bytes, 10);
    CHECK(bytes[9] == 1 && bytes[10] == 0);

    for (i = 0; i < 10; i++) { /* expect: entries=1 trips=4 */
        for (j = 0; j < 10; j++) { /* expect: entries=4 trips=10 */
            if (i == 3)
                goto done;
            if (j == 1)
                continue;
            if (j == 2)
                break;
        }
    }
done:
    i = 7;
    goto middle;
    while (i < 10) { /* expect: entries=1 trips=3 */
        total++;
middle:
        i++;
    }
    CHECK(total == 2);

    if (total == 2)
        REPEAT(5) total++; /* expect: entries=1 trips=5 */
    else
        for (;;) {} /* expect: entries=0 trips=0 */

#pragma GCC unroll 2
    for (i = 0; i < 6; i++) /* expect: entries=1 trips=6 */
        total++;
    CHECK(total == 13);

    if (!setjmp(escape))
        do /* expect: entries=1 trips=1 */
            throw_at(5);
        while (1);

    total = 3;
    atexit(at_exit);
    for (i = 0;; i++) /* expect: entries=1 trips=5 */
        if (i == 4)
            exit(0);
}
