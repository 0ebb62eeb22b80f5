/* Macros and conditionals that cut across the grammar. */
#include <stdio.h>

#define BEGIN {
#define END }
#define SEMICOLON ;
#define NOTHING(x)
#define API
#define PLUS_ONE + 1
#define SUM 1 + 2
#define ARGUMENTS 3, 4
#define TWO_STATEMENTS total++; total *= 2
#define WITH_SEMICOLON total += 3;
#define UNLESS(c) if (!(c))
#define FOREVER for (;;)
#define FROM(i) for (i = 0;;)
#define UNTIL(c) for (; !(c);)
#define STEPPING(i) for (;; i++)
#define JOIN(a, b) a##b
#define ADD(a, b) a + b
#define INDIRECT ADD
#define FIELD .y = 5
#define TWO_DECLARATORS 1, extra = 2
#define COUNTER(name) static int name##_count; static int name(void) { return ++name##_count; }
#define VECTOR(type) typedef struct { type items[2]; } type##_vector; struct type##_tag { int size; }

COUNTER(apples) COUNTER(pears)
VECTOR(int);
enum fruit {
#define ENTRY(name, value) name = value,
#include "entries.def"
#undef ENTRY
};
static const int values[] = {
#define ENTRY(name, value) value,
#include "entries.def"
#undef ENTRY
};
#define SUFFIX one
#include "twice.h"
#undef SUFFIX
#define SUFFIX two
#include "twice.h"

API static int add(int a, int b) BEGIN return a + b SEMICOLON END

#ifdef UNDEFINED
static long scale(long x)
#else
static int scale(int x)
#endif
{
    return x * 2; // doubled
}

int main(void) {
    int total = TWO_DECLARATORS, i;
    struct { int x, y; } point = {FIELD};
    total = total PLUS_ONE;
    total += SUM * 3 + add(ARGUMENTS) + JOIN(1, 0) + INDIRECT(1, total) * JOIN(AD, D)(2, extra);
    UNLESS(total) TWO_STATEMENTS;
    WITH_SEMICOLON;
    if (total) WITH_SEMICOLON else WITH_SEMICOLON
    NOTHING(total = 0);
    FOREVER BEGIN break; END
    FROM(i) if (++i > 2) break;
    UNTIL(i > 5) i++;
    STEPPING(i) if (i > 8) break;
#if 0
    it's not even C {
#elif 1
    if (total > 1000)
        total = 0;
    else
#endif
    {
#define LOCAL 4
        total += LOCAL /* first */ +
#ifndef UNDEFINED
            5
#else
            6
#endif
            ;
#undef LOCAL
    }
#define ENTRY(name, value) total += name;
#include "entries.def"
    tot\
al++;
    int_vector v = {{apples(), pears()}};
    printf("%d %d %d %d %d %d\n", total, i, point.y, scale(values[1]), v.items[1], sum_one(3) + sum_two(4));
    return 0;
}
