/* Output and exits keep their order. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

static char word[8];
static long moves;

static void hanoi(int n, char from, char to, char spare)
{
    if (n == 0)
        return;
    hanoi(n - 1, from, spare, to); /* tasks: parallel */
    printf("%s %d: %c to %c\n", __func__, n, from, to);
    if (n == 6)
        fflush(stdout), fprintf(stderr, "half way from %c\n", from);
    hanoi(n - 1, spare, to, from);
}

/* Each line needs the count of all before it. */
static void numbered(int n)
{
    if (n == 0)
        return;
    numbered(n - 1); /* tasks: sequential */
    printf("%ld\n", ++moves);
    numbered(n - 1);
}

static void show(int length)
{
    for (int i = 0; i < length; i++)
        putchar(word[i]);
    puts(".");
}

static void words(int level)
{
    if (level == 5) {
        show(level);
        return;
    }
    for (char letter = 'a'; letter < 'e'; letter++) {
        word[level] = letter;
        words(level + 1); /* tasks: parallel */
    }
}

static int drawn(int n)
{
    if (n == 0)
        return rand() % 10;
    int first = drawn(n - 1); /* tasks: sequential */
    int second = drawn(n - 1);
    return first - second;
}

/* The calls after the one that ends the program would divide by zero. */
static long checked(int lo, int hi, int limit)
{
    assert(lo < hi);
    if (hi - lo == 1) {
        if (lo == limit) {
            fprintf(stderr, "%d is too large\n", lo);
            exit(3);
        }
        printf("%d\n", lo);
        return 1000 / (lo <= limit);
    }
    long first = checked(lo, (lo + hi) / 2, limit); /* tasks: parallel */
    long second = checked((lo + hi) / 2, hi, limit);
    return first + second;
}

int main(void)
{
    hanoi(8, 'a', 'b', 'c'), numbered(4), words(0);
    printf("%d\n", drawn(6));
    printf("%ld\n", checked(0, 300, 1000));
    printf("%ld\n", checked(0, 600, 250));
    return 0;
}
