/* Recursive callees that do the same for each row. A dry run of the first one tells whether the rows keep apart.
   tests/dry_runs.rs has the entries for which it must say no. */
#include "show.h"
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#define N 16

static float a[N * N + N], b[N * N + N], weights[N], *kept;
static int order[N * N], counts[N * N], span = N;

static void fold(float *out, const float *in, int n, int gap) {
    if (n == 1) {
        *out = *in < 0 ? -*in : *in;
        return;
    }
    assert(n % 2 == 0);
    fold(out, in, n / 2, 2 * gap);
    fold(out + n / 2, in + gap, n / 2, 2 * gap);
    for (int k = 0; k < n / 2; k++) {
        float low = out[k], high = weights[k] * out[k + n / 2];
        out[k] = low + high, out[k + n / 2] = low - high;
    }
}

/* A bitonic merge: the data decides what is swapped, but not what is compared. */
static int merge(int *at, int n, int gap) {
    int swaps = 0;
    for (int *end = at + n / 2 * gap, *low = at; low != end; low += gap)
        if (*low > low[n / 2 * gap]) {
            int larger = *low;
            *low = low[n / 2 * gap], low[n / 2 * gap] = larger, swaps++;
        }
    return n > 2 ? swaps + merge(at, n / 2, gap) + merge(at + n / 2 * gap, n / 2, gap) : swaps;
}

struct plan { int n; const struct plan *half; };
static const struct plan two = {2, 0}, four = {4, &two}, eight = {8, &four}, sixteen = {N, &eight};

static void reverse(const struct plan *plan, float *row) {
    int half = plan->n / 2;
    float *copy = malloc(half * sizeof *copy);
    if (copy == NULL) {
        fprintf(stderr, "no room for %d\n", half);
        exit(1);
    }
    memcpy(copy, row, half * sizeof *row);
    memmove(row, row + half, half * sizeof *row);
    memcpy(row + half, copy, half * sizeof *row);
    free(copy);
    if (plan->half)
        reverse(plan->half, row), reverse(plan->half, row + half);
}

static void insist(const struct plan *plan, int depth) {
    assert(plan);
    if (depth)
        insist(plan, depth - 1);
}

static void insisting(const struct plan *plan, int n) {
    for (int i = 0; i < n; i++) /* expect: guarded; says a dry run */
        insist(plan, 2), fold(b + i * N, a + i * N, n, 1);
    for (int i = 0; i < n; i++) /* expect: speculative */
        insist(plan, 2), fold(b + i * N, a + i * N, plan->n, 1);
}

static void or_in_place(float *row, int n) {
    float *copy = malloc(n * sizeof *copy);
    if (!copy) {
        row[n] = 0;
        return;
    }
    fold(copy, row, n, 1), fold(row, copy, n, 1);
    free(copy);
}

static void by_data(int *at, int n) {
    if (n > 1)
        at[at[0] % (2 * N)]++, by_data(at, n / 2);
}

static void until_zero(int *at, int n) {
    if (n == 0 || *at == 0)
        return;
    *at /= 2, until_zero(at + 1, n - 1);
}

static void by_address(float *at, int n) {
    if (n > 1)
        at[(size_t)at / 64 % 2 * N] += 0, by_address(at, n / 2);
}

static void through_static(float *row, int n) {
    static float scratch[N];
    fold(scratch, row, n, 1), fold(row, scratch, n, 1);
}

static void keeping(float *row, int n) {
    if (kept)
        row[0] += kept[1];
    kept = row;
    if (n > 1)
        keeping(row + 1, n / 2);
}

static void shrinking(float *row, int n) {
    row[span-- % 2] += n;
    if (n > 1)
        shrinking(row, n / 2);
}

static void telling(float *row, int n) {
    if (row[0] > 1e6)
        printf("large: %g\n", row[0]);
    if (n > 1)
        row[0] += row[n - 1], telling(row, n / 2);
}

static int settle(int *at, int n) {
    return *at = n > 1 ? settle(at, n / 2) + 1 : 0;
}

struct tree { struct tree *left, *right; };

static struct tree *make(int depth) {
    struct tree *tree = malloc(sizeof *tree);
    tree->left = depth ? make(depth - 1) : 0, tree->right = depth ? make(depth - 1) : 0;
    return tree;
}

static struct tree *make_or_die(int depth) {
    struct tree *tree = malloc(sizeof *tree);
    if (!tree) {
        perror("malloc");
        exit(1);
    }
    assert(depth < 30);
    tree->left = depth ? make_or_die(depth - 1) : 0, tree->right = 0;
    return tree;
}

static struct tree *make_or_tell(int depth) {
    struct tree *tree = malloc(sizeof *tree);
    if (depth > 30)
        perror("an earlier error");
    tree->left = depth ? make_or_tell(depth - 1) : 0, tree->right = 0;
    return tree;
}

static int check(const struct tree *tree) { return tree ? 1 + check(tree->left) + check(tree->right) : 0; }

static void release(struct tree *tree) {
    if (tree)
        release(tree->left), release(tree->right), free(tree);
}

static int once(int depth) {
    struct tree *tree = make(depth);
    int nodes = check(tree);
    release(tree);
    return nodes;
}

static void trees(int n) {
    struct tree *tree, *lasting = make(3), *last = 0;
    int nodes = 0;
    for (int i = 0; i < n; i++) /* expect: parallel */
        tree = make(i % 5), nodes += check(tree), release(tree);
    for (int i = 0; i < n; i++) /* expect: parallel */
        nodes += once(i % 5);
    for (int i = 0; i < n; i++) /* expect: guarded; says its error paths wait */
        tree = make_or_die(i % 5), nodes += check(tree), release(tree);
    for (int i = 0; i < n; i++) /* expect: speculative; says perror */
        tree = make_or_tell(i % 5), nodes += check(tree), release(tree);
    for (int i = 0; i < n; i++) /* expect: sequential */
        nodes += check(last), release(last), last = make(i % 5);
    for (int i = 0; i < n; i++) /* expect: sequential */
        release(lasting->left), lasting->left = make(i % 5), nodes += check(lasting);
    release(last), release(lasting);
    SHOW(nodes);
}

int main(int argc, char **argv) {
    int n = N >> (argc - 1), swaps = 0;
    float shared[N];
    for (int i = 0; i < N * N; i++)
        a[i] = i % 7 - 2, order[i] = i * 37 % 101, weights[i % N] = 1.0f / (1 + i % 3);

    for (int i = 0; i < n; i++) /* expect: guarded; says a dry run; writes bfca_dry_read(in, 4) */
        fold(b + i * n, a + i, n, n);
    for (float *row = a + n * n; row > a; row -= n) { /* expect: guarded; says a dry run */
        float own[N];
        fold(own, row - n, n, 1);
        fold(row - n, own, n, 1);
        for (int k = 1; k <= n; k++)
            row[-k] /= n;
    }
    for (int i = 0; i < n; i++) /* expect: guarded; says the reduction of `swaps` */
        swaps += merge(order + i, n, n);
    for (int i = 0; i < n; i++) /* expect: guarded; says a dry run */
        counts[i] = merge(&order[i * n], n, 1);
    for (int i = 0; i < n; i++) /* expect: guarded; writes (bfca_turn_wait(), exit( */
        reverse(&sixteen, b + i * N);
    SHOW(a), SHOW(b), SHOW(order), SHOW(counts), SHOW(swaps);

    for (int i = 0; i < n; i++) /* expect: speculative */
        fold(b + i * n, a, 1 << i % 4, 1);
    for (int i = 0; i < n; i++) /* expect: speculative */
        fold(b + i * i, a, n, 1);
    for (int i = 0; i < n; i++) /* expect: speculative */
        fold(shared, a + i * n, n, 1), fold(b + i * n, shared, n, 1);
    for (int i = 0; i < n; i++) /* expect: speculative */
        if (i % 3)
            fold(b + i * n, a + i * n, n, 1);
    for (int i = 0; i < n; i++) /* expect: speculative */
        weights[0] = i, fold(b + i * n, a + i * n, n, 1);
    for (int i = 0; i < n; i++) /* expect: speculative */
        or_in_place(a + i * n, n);
    for (int i = 0; i < n - 2; i++) /* expect: speculative */
        by_data(order + i * N, n);
    for (int i = 0; i < n - 2; i++) /* expect: speculative */
        until_zero(order + i * N, 2 * N);
    for (int i = 0; i < n; i++) /* expect: speculative */
        by_address(a + i * N, n);
    for (int i = 0; i < n; i++) /* expect: speculative */
        through_static(a + i * n, n);
    for (int i = 0; i < n; i++) /* expect: speculative */
        keeping(a + i * n, n);
    for (int i = 0; i < 3; i++) /* expect: speculative */
        shrinking(a + i * n, n);
    for (int i = 0; i < n; i++) /* expect: speculative */
        telling(a + i * n, n);
    for (int i = 0; i < n; i++) { /* expect: speculative */
        int at = i;
        settle(&at, n);
        counts[at] = i;
    }
    insisting(&eight, n);
    SHOW(a), SHOW(b), SHOW(order), SHOW(counts);
    trees(n);
}
