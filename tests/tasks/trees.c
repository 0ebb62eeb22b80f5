/* Walks over trees, and over structures that only look like trees. */
#include <stdio.h>
#include <stdlib.h>

struct node { unsigned key, size; struct node *left, *right; };
struct graph { unsigned value; int count; struct graph *next[3], *up; };

static struct node *insert(struct node *t, unsigned key)
{
    if (!t) {
        t = malloc(sizeof *t);
        *t = (struct node){key, 0, NULL, NULL};
    } else if (key < t->key)
        t->left = insert(t->left, key);
    else
        t->right = insert(t->right, key);
    return t;
}

static struct node *build(int depth, unsigned key)
{
    struct node *t = calloc(1, sizeof *t);
    t->key = key;
    if (depth) {
        t->left = build(depth - 1, key * 3); /* tasks: parallel */
        t->right = build(depth - 1, key * 5 + 1);
    }
    return t;
}

static unsigned only_reads(const struct node *t)
{
    return t->key * t->size + (t->left ? only_reads(t->left) : 1) * 3 + (t->right ? only_reads(t->right) : 2); /* tasks: parallel */
}

static void sizes(struct node *t)
{
    if (!t)
        return;
    sizes(t->left); /* tasks: parallel */
    sizes(t->right);
    t->size = 1 + (t->left ? t->left->size : 0) + (t->right ? t->right->size : 0);
}

static void twice(struct node *t, int depth)
{
    if (!t || depth == 8)
        return;
    t->key = t->key * 3 + depth;
    twice(t->left, depth + 1); /* tasks: parallel */
    twice(t->left, depth + 1);
}

static void grandchild(struct node *t)
{
    if (!t || !t->left)
        return;
    t->key = t->key * 7 + 1;
    grandchild(t->left); /* tasks: sequential */
    grandchild(t->left->right);
}

static void scaled(struct graph *g, unsigned by)
{
    g->value = g->value * 3 + by;
    for (int k = 0; k < g->count; k++)
        scaled(g->next[k], by + g->value); /* tasks: guarded */
}

static void upwards(struct graph *g)
{
    if (g->up)
        g->up->value = g->up->value * 3 + g->value;
    for (int k = 0; k < g->count; k++)
        upwards(g->next[k]); /* tasks: sequential */
}

struct threaded { unsigned value; int is_thread; struct threaded *left, *right; };

/* It reads a child that it may not go on to, so a walk would miss that this is shared. */
static void past_threads(struct threaded *t, unsigned place)
{
    if (!t)
        return;
    past_threads(t->left, 2 * place); /* tasks: sequential */
    past_threads(t->is_thread ? NULL : t->right, 2 * place + 1);
    t->value = place + (t->right ? t->right->value : 0);
}

struct pair { struct pair *first, *second; unsigned value; };

static struct pair joined(struct pair *first, struct pair *second)
{
    struct pair own;
    own.first = first, own.second = second, own.value = 1;
    return own;
}

/* Its nodes are copied from structs, and each has two parents. */
static void mixed(struct pair *p, unsigned by)
{
    if (!p)
        return;
    p->value = p->value * 31 + by;
    mixed(p->first, 2 * by); /* tasks: guarded */
    mixed(p->second, 2 * by + 1);
}

static unsigned chained(int count, int shares)
{
    struct pair *last = NULL, *before = NULL, *oldest = NULL;
    while (count--) {
        struct pair *next = malloc(sizeof *next);
        *next = joined(last, shares ? before : NULL);
        before = last, last = next, oldest = oldest ? oldest : next;
    }
    mixed(last, 1);
    return oldest->value;
}

static void with_own_type(struct graph *g, unsigned by)
{
    enum { EVEN, ODD } kind = by % 2;
    g->value += kind;
    for (int k = EVEN; k < g->count; k++)
        with_own_type(g->next[k], by + k); /* tasks: sequential */
}

static unsigned digest(const struct graph *nodes, int count)
{
    unsigned sum = 0;
    for (int i = 0; i < count; i++)
        sum = sum * 31 + nodes[i].value;
    return sum;
}

int main(void)
{
    enum { COUNT = 1000 };
    static struct graph nodes[COUNT];
    struct node *root = NULL, *full = build(9, 1);
    for (unsigned i = 0, seed = 7; i < COUNT; i++)
        root = insert(root, (seed = seed * 1664525u + 1013904223u) >> 8);
    sizes(root), sizes(full), twice(full, 0), grandchild(full);
    printf("%u %u\n", only_reads(root), only_reads(full));
    for (int i = 1; i < COUNT; i++) {
        struct graph *parent = nodes[i].up = &nodes[(i - 1) / 3];
        parent->next[parent->count++] = &nodes[i];
    }
    scaled(nodes, 1), upwards(nodes);
    printf("%u\n", digest(nodes, COUNT));
    /* Now a subtree has two parents. */
    nodes[9].next[0] = nodes[4].next[1];
    scaled(nodes, 2), with_own_type(nodes, 1);
    struct threaded few[4] = {{0, 0, few + 1, few + 2}, {0, 0, few + 3, 0}, {0, 1, 0, few + 3}, {0, 0, 0, 0}};
    past_threads(few, 1);
    printf("%u %u\n", chained(9, 1), chained(40000, 0));
    printf("%u %u\n", digest(nodes, COUNT), few[0].value);
    return 0;
}
