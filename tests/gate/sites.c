/* Usage: sites SIZE STEPS. Each mark says what its loop gets: one pragma, a gate in its clause, or a plain copy. */
#include <stdio.h>
#include <stdlib.h>

#define LENGTH 300000

static long a[400000], b[400000], c[400000];

static void once(int n)
{
    for (int i = 0; i < n; i++) /* gets: pragma */
        a[i] = i % 7;
}

static void thrice(int n)
{
    for (int i = 0; i < n; i++) /* gets: pragma */
        b[i] += a[i] % 5;
}

static void often(int n)
{
    for (int i = 0; i < n; i++) /* gets: copy */
        a[i] += b[i] % 3;
}

static void by_pointer(int n)
{
    for (int i = 0; i < n; i++) /* gets: copy */
        c[i] += a[i] % 3;
}

static void recursive(int n)
{
    for (int i = 0; i < n; i++) /* gets: copy */
        c[i] += b[i] % 11;
    if (n > 1)
        recursive(n / 2);
}

static void by_goto(int n, int steps)
{
again:
    printf("%s", "");
    for (int i = 0; i < n; i++) /* gets: copy */
        c[i] ^= b[i];
    if (--steps > 0)
        goto again;
}

static void never_tiny(void)
{
    for (int i = 0; i < 400000; i++) /* gets: clause */
        c[i] += i % 13;
}

static void sized_by_a_macro(void)
{
    for (int i = 0; i < LENGTH; i++) /* gets: copy */
        c[i] += i % 23;
}

static void with_a_macro(int n)
{
    for (int i = 0; i < n; i++) { /* gets: clause */
#define TWICE(x) (2 * (x))
        c[i] += TWICE(a[i]) % 9;
    }
}

#define NEXT __COUNTER__

static void with_a_counter(int n)
{
    for (int i = 0; i < n; i++) /* gets: clause */
        c[i] += a[i] % 29 + NEXT;
}

static const char *kinds[400000];

static void with_tables(int n)
{
    for (int i = 0; i < n; i++) { /* gets: clause */
        static const char even[] = "even", odd[] = "odd";
        kinds[i] = a[i] % 2 ? odd : even;
    }
    printf("%s", "");
    for (int i = 0; i < n; i++) { /* gets: copy */
        static const int weights[] = {3, 5};
        c[i] += weights[a[i] & 1] + (kinds[i] == kinds[0]);
    }
}

int main(int argc, char **argv)
{
    int n = atoi(argv[1]), steps = atoi(argv[2]);
    void (*volatile indirect)(int) = by_pointer;
    unsigned long hash = 0;
    once(n);
    for (int round = 0; round < 3; round++)
        thrice(n), printf("%ld\n", b[0]);
    for (int step = 0; step < steps; step++) {
        often(n);
        with_a_macro(n);
        with_a_counter(n);
        with_tables(n);
        if (n > 1000)
            never_tiny(), printf("%s", ""), sized_by_a_macro();
        for (int i = 0; i < n; i++) /* gets: copy */
            b[i] += a[i] % 17;
        for (int i = 0; i < n; i++)
            a[i] -= b[i] % 19;
        hash = hash * 31 + a[n / 2];
    }
    indirect(n);
    recursive(n);
    by_goto(n, steps);
    for (int i = 0; i < n; i++)
        hash = hash * 31 + c[i];
    printf("%lu\n", hash);
    return argc != 3;
}
