/* What a task has a copy of, or outlives, and what is reached by another way too. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct particle { double x, v; };
struct cloud { struct particle all[64]; long visits; };
struct counts { long nodes; };
struct row { int cells[4]; };
struct pair { double re, im; };
struct node { struct node *left, *right; unsigned height; };
struct branch { struct branch *left, *right; long height; };
struct open { int width; struct { int count; char cells[1]; } inner; };

static struct cloud cloud;
static struct { struct counts counts; long leaves; } totals;
static struct { int count; struct pair roots[4]; long unused; } plan;
static double line[65];
static long total, step = 5;
static int marks[16], grid[4][8];

static void advance(struct particle *all, int lo, int hi)
{
    cloud.visits++;
    if (hi - lo < 2) {
        all[lo].x += lo;
        return;
    }
    advance(all, lo, (lo + hi) / 2); /* tasks: guarded */
    advance(all, (lo + hi) / 2, hi);
}

static double read_back(struct cloud *own, struct particle *all, int lo, int hi)
{
    own->visits++;
    if (hi - lo < 2)
        return all[lo].x += lo;
    read_back(own, all, lo, (lo + hi) / 2); /* tasks: sequential */
    read_back(own, all, (lo + hi) / 2, hi);
    return own->all[lo].x;
}

static void count_twice(struct counts *counts, int n)
{
    counts->nodes++;
    if (n < 2) {
        totals.leaves++;
        return;
    }
    count_twice(counts, n - 1); /* tasks: parallel */
    count_twice(counts, n - 2);
}

static long added(int n)
{
    if (n < 2) {
        total++;
        return 1;
    }
    total += added(n - 1); /* tasks: parallel */
    total += added(n - 2);
    return n;
}

/* The sum may be read before the call that adds to it. */
static long added_to_old(int n)
{
    if (n < 2) {
        total++;
        return 1;
    }
    for (int k = 1; k < 3; k++)
        total = total + added_to_old(n - k); /* tasks: sequential */
    return n;
}

static long declared_early(int n)
{
    if (n < 2)
        return n;
    long first = declared_early(n - 1), second; /* tasks: parallel */
    second = declared_early(n - 2);
    return first + second;
}

static long used_early(int n)
{
    if (n < 2)
        return n;
    long first = used_early(n - 1), step; /* tasks: sequential */
    step = n - 2;
    return first + used_early(step);
}

static struct row row_from(int x)
{
    return (struct row){{x, x + 1, x + 2, x + 3}};
}

static long of_variable(int n, const int *cells)
{
    long sum = cells[3];
    for (int k = 0; k < n; k++) {
        struct row next = row_from(cells[k] * 2);
        int own[4];
        memcpy(own, next.cells, sizeof own);
        sum += of_variable(n - 1, own); /* tasks: parallel */
    }
    return sum;
}

static long of_temporary(int n, const int *cells)
{
    long sum = cells[3];
    for (int k = 0; k < n; k++)
        sum += of_temporary(n - 1, row_from(cells[k] * 2).cells); /* tasks: sequential */
    return sum;
}

static const char *colon(int n, const char *text)
{
    char own[8] = "ab:cd";
    long sum = 0;
    for (int k = 0; k < n; k++) {
        own[0] = '0' + k;
        sum += colon(n - 1, own) - own; /* tasks: sequential */
    }
    return strchr(text, ':') + (sum != 2 * n);
}

static long in_columns(int level)
{
    long sum = 0;
    if (level == 4)
        return grid[1][2] + 2 * grid[3][0];
    for (int k = 0; k < 4; k++) {
        grid[k][level] = 1;
        sum += in_columns(level + 1); /* tasks: guarded */
        grid[k][level] = 0;
    }
    return sum;
}

static long shifted(int level)
{
    long sum = 0;
    if (level == 4)
        return marks[2] + 2 * marks[3];
    for (int k = 0; k < 4; k++) {
        int *from = marks + k;
        from[level] = 1;
        sum += shifted(level + 1); /* tasks: sequential */
        from[level] = 0;
    }
    return sum;
}

static long past_the_end(struct open *board, int level)
{
    long sum = level == 4;
    for (int k = 0; k < 4; k++)
        if (!board->inner.cells[k * 20]) {
            board->inner.cells[k * 20] = 1;
            sum += past_the_end(board, level + 1); /* tasks: parallel */
            board->inner.cells[k * 20] = 0;
        }
    return sum;
}

/* With the plan's own roots the parts overlap. */
static void spilling(const struct pair *roots, int lo, int hi)
{
    if (hi - lo < 2) {
        line[lo] += roots->re + lo;
        if (roots == plan.roots)
            line[lo + 1] = line[lo] / 2;
        return;
    }
    spilling(roots, lo, (lo + hi) / 2); /* tasks: guarded */
    spilling(roots, (lo + hi) / 2, hi);
}

static void read_child(struct node *node, int depth)
{
    if (!node)
        return;
    read_child(node->left, depth + 1); /* tasks: guarded */
    read_child(node->right, depth + 1);
    node->height += depth + (node->left ? node->left->height : 0);
}

static void read_cousin(struct node *node, int depth)
{
    if (!node)
        return;
    read_cousin(node->left, depth + 1); /* tasks: sequential */
    read_cousin(node->right, depth + 1);
    node->height += depth + (node->left ? node->left[2].height : 0);
}

static long height_times(const struct branch *node, int n)
{
    return n < 2 ? node->height : height_times(node, n - 1) + height_times(node, n - 2); /* tasks: parallel */
}

/* The other recursion reads a child, and so must not join the walk's calls. */
static void then_read(struct branch *node, int *out, int lo, int hi)
{
    node->height = lo;
    if (hi - lo < 1)
        return;
    if (hi - lo == 1 || !node->left) {
        out[lo] = 1;
        return;
    }
    then_read(node->left, out, lo, lo + (hi - lo) / 2); /* tasks: guarded */
    then_read(node->right, out, lo + (hi - lo) / 2, hi);
    long below = height_times(node->right, 5);
    node->height += below;
}

static struct branch *grown(int depth)
{
    struct branch *node = calloc(1, sizeof *node);
    if (depth) {
        node->left = grown(depth - 1); /* tasks: parallel */
        node->right = grown(depth - 1);
    }
    return node;
}

int main(void)
{
    static struct node pool[70];
    struct cloud *other = calloc(1, sizeof *other);
    int cells[4] = {1, 2, 3, 4};
    advance(cloud.all, 0, 64);
    printf("%g %ld %g\n", cloud.all[40].x, cloud.visits, read_back(other, other->all, 3, 64));
    count_twice(&totals.counts, 12), added(10), added_to_old(10);
    printf("%ld %ld %ld\n", totals.counts.nodes, totals.leaves, total);
    printf("%ld %ld %ld\n", declared_early(12), used_early(12), step);
    printf("%ld %ld %s\n", of_variable(4, cells), of_temporary(4, cells), colon(4, "xy:z"));
    printf("%ld %ld %ld\n", in_columns(0), shifted(0), past_the_end(calloc(1, 200), 0));
    spilling(plan.roots, 0, 64);
    for (int i = 1; i < 32; i++)
        pool[i] = (struct node){pool + 2 * i, pool + 2 * i + 1, 0};
    read_child(pool + 1, 1), read_cousin(pool + 1, 1);
    struct branch *root = grown(4);
    then_read(root, marks, 0, 16);
    printf("%a %u %ld\n", line[63], pool[1].height, root->height);
    return 0;
}
