/* The statements around the calls, which must still see what they saw. */
#include <stdio.h>
#include <stdlib.h>

struct point { long x, y; };
struct node { struct node *left, *right; long key, sum; };
typedef struct node node;

static long set_between(int n)
{
    if (n < 2)
        return 1;
    long skipped = set_between(n - 1); /* tasks: parallel */
    long taken = n;
    if (n % 3)
        taken += set_between(n - 2);
    return skipped + taken;
}

static long set_before_a_loop(int n)
{
    long sum = 0, first = 1;
    if (n > 1)
        first = set_before_a_loop(n - 1); /* tasks: parallel */
    for (int k = 2; k < n; k++)
        sum += set_before_a_loop(n - k) * first % 7;
    return sum + first;
}

static long nested(int n)
{
    long sum = 1;
    for (int k = 0; k < n; k++) {
        long left = nested(k); /* tasks: sequential */
        if (left % 2 == 0 || k % 2) {
            long right = nested(n - 1 - k);
            sum += left * right % 11;
        }
    }
    return sum;
}

static long sometimes_set(int n, int *height)
{
    long sum = 0;
    *height = n;
    for (int k = 0; k < 4 && n > 0; k++) {
        int own = 77;
        long part = k != n % 4 ? sometimes_set(n - 1, &own) : 0; /* tasks: parallel */
        sum += part + own;
    }
    return sum;
}

static long tested_then_set(int n, int *height)
{
    long sum = n;
    *height = 1;
    for (int k = 0; k < 3 && n > 1; k++) {
        int own = 0;
        long part = own == 0 ? tested_then_set(n - 1 - k, &own) : 5; /* tasks: sequential */
        sum += part + own;
    }
    return sum;
}

/* The compiler chooses which `own` is tripled. */
static long read_beside(int n, int *height)
{
    long sum = n;
    *height = n;
    for (int k = 0; k < 2 && n > 1; k++) {
        int own = 5;
        sum += own * 3 + read_beside(n - 1, &own); /* tasks: sequential */
    }
    return sum;
}

static long by_value(struct point at, int depth)
{
    long sum = at.x * 3 + at.y;
    for (int k = 0; k < 3 && depth; k++)
        sum += by_value((struct point){at.x + k, at.y * 2}, depth - 1); /* tasks: parallel */
    return sum;
}

/* The literal ends with its iteration. */
static long by_address(const struct point *at, int depth)
{
    long sum = at->x * 3 + at->y;
    for (int k = 0; k < 3 && depth; k++) {
        const struct point *next = &(struct point){at->x + k, at->y * 2};
        sum += by_address(next, depth - 1); /* tasks: sequential */
    }
    return sum;
}

static long fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); /* tasks: parallel */
}

static void digits(int lo, int hi)
{
    if (hi - lo == 1) {
        putchar('0' + fibonacci(6 + lo % 7) % 10);
        return;
    }
    digits(lo, (lo + hi) / 2); /* tasks: parallel */
    digits((lo + hi) / 2, hi);
}

static void fill(int *v, int lo, int hi, int by)
{
    if (hi - lo < 2) {
        v[lo] = lo * by % 17;
        return;
    }
    fill(v, lo, (lo + hi) / 2, by); /* tasks: guarded */
    fill(v, (lo + hi) / 2, hi, by);
}

/* Its calls read what another recursion has written just before. */
static void refilled(const int *table, long *out, int lo, int hi)
{
    if (hi - lo < 2) {
        out[lo] = table[lo % 16] + table[15];
        return;
    }
    int *next = calloc(16, sizeof *next);
    fill(next, 0, 16, table[5] + lo + 1);
    refilled(next, out, lo, (lo + hi) / 2); /* tasks: guarded */
    refilled(next, out, (lo + hi) / 2, hi);
    free(next);
}

static node *grown(int depth)
{
    node *own = calloc(1, sizeof *own);
    own->key = depth * 7 % 5;
    if (depth) {
        own->left = grown(depth - 1); /* tasks: parallel */
        own->right = grown(depth / 2);
    }
    return own;
}

static node *largest(node *node)
{
    if (!node->left)
        return node;
    struct node *left = largest(node->left), *right = largest(node->right); /* tasks: parallel */
    return node->key > left->key ? node : left->key > right->key ? left : right;
}

int main(void)
{
    static int table[16];
    static long out[32];
    struct point start = {1, 2};
    int height;
    printf("%ld %ld %ld\n", set_between(14), set_before_a_loop(11), nested(7));
    printf("%ld %ld %ld\n", sometimes_set(5, &height), tested_then_set(9, &height), read_beside(4, &height));
    printf("%ld %ld\n", by_value(start, 5), by_address(&start, 5));
    digits(0, 20), refilled(table, out, 0, 32);
    printf("%ld %ld %ld\n", out[3], out[30], largest(grown(9))->key);
    return 0;
}
