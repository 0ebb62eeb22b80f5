/* What an iteration allocates is its own, and so is what the C library touches through its arguments. */
#include "show.h"
#include <stdlib.h>
#include <string.h>
#define N 60

struct node { struct node *left, *right; int value; };
static int out[N], *results[N];

static void *room(size_t count) { return calloc(count, sizeof(void *)); }

static int two_rows(int seed) {
    int *up = room(4), *row = room(4);
    for (int i = 0; i < 5; i++) {
        for (int j = 1; j < 4; j++)
            row[j] = up[j] + row[j - 1] + seed;
        int *swap = up;
        up = row, row = swap;
    }
    seed = up[3];
    free(up), free(row);
    return seed;
}

static int *handed_over(int seed) {
    struct { int *row; } box = {room(4)};
    int *row = box.row;
    row[0] = seed;
    box.row = 0;
    free(box.row);
    return row;
}

static int kept_row(int seed) {
    static int *kept;
    int *up = kept ? kept : room(4), *row = room(4);
    row[1] = up[1] / 2 + seed;
    free(up);
    kept = row;
    return row[1];
}

static struct node *grow(int depth) {
    struct node *node = malloc(sizeof *node);
    *node = (struct node){depth ? grow(depth - 1) : 0, depth ? grow(depth - 1) : 0, depth};
    return node;
}

static int fell(struct node *node) {
    int total = node ? node->value + fell(node->left) + fell(node->right) : 0;
    free(node);
    return total;
}

static void halve(int *row, int n) {
    if (n > 1)
        row[n - 1] += row[0], halve(row, n / 2), halve(row + n / 2, n - n / 2);
}

static int *some_row;
static void spill(int **rows, int n) {
    if (n)
        rows[0][n] += some_row[1] + 1, spill(rows, n - 1);
}

static void own_rows(void) {
    int *rows[N], **tables[N];
    for (int i = 0; i < N; i++) {
        rows[i] = room(8), rows[i][0] = i;
        tables[i] = room(1), tables[i][0] = room(8);
    }
    some_row = tables[5][0];
    for (int i = 0; i < N; i++) /* expect: parallel */
        halve(rows[i], 8);
    for (int i = 0; i < N - 1; i++) /* expect: speculative */
        halve(rows[i / 2], 8);
    for (int i = 0; i < N; i++) /* expect: speculative */
        spill(tables[i], 3);
    SHOW(rows[7][7]), SHOW(tables[N - 1][0][1]);
}

int main(void) {
    int **table;
    char text[32] = "", *saved;
    unsigned short shared[3] = {1, 2, 3};
    for (int i = 0; i < N; i++) /* expect: parallel */
        out[i] = two_rows(i);
    for (int i = 0; i < N; i++) /* expect: sequential */
        out[i] += kept_row(i);
    for (int i = 0; i < N; i++) /* expect: parallel */
        out[i] += fell(grow(i % 4));
    for (int i = 0; i < N; i++) { /* expect: parallel */
        table = room(3);
        for (int r = 0; r < 3; r++)
            table[r] = room(2), table[r][1] = r + i;
        out[i] += table[i % 3][1];
        results[i] = table[0];
    }
    for (int i = 1; i < N; i++) { /* expect: sequential */
        int *rows[2] = {room(2), room(2)};
        rows[i % 2][1] = results[i - 1][1] + 1;
        out[i] += rows[i % 2][1];
        results[i] = rows[i % 2];
    }
    SHOW(out);

    for (int i = 0; i < N; i++) { /* expect: parallel; writes bfca_rand48_ready() */
        unsigned short state[3] = {1, i, 3};
        out[i] = erand48(state) * 100;
    }
    for (int i = 0; i < N; i++) /* expect: speculative */
        out[i] += nrand48(shared) % 9;
    for (int i = 0; i < N; i++) { /* expect: parallel */
        char line[32];
        snprintf(line, sizeof line, "%d,%d", i, 2 * i);
        for (char *word = strtok_r(line, ",", &saved); word; word = strtok_r(0, ",", &saved))
            out[i] += atoi(word);
    }
    char list[] = "1,2,3,4,5,6,7,8,9", *rest;
    strtok_r(list, ",", &rest);
    for (int i = 0; i < 8; i++) /* expect: sequential */
        out[i] += atoi(strtok_r(0, ",", &rest));
    SHOW(out);

    for (int i = 0; i < N; i++) { /* expect: parallel */
        int *row = handed_over(i);
        out[i] += row[0];
        free(row);
    }
    char key[32];
    for (int i = 0; i < N; i++) { /* expect: parallel; writes private(key */
        int length = snprintf(key, sizeof key, "k%d", i * 37 % 150);
        out[i] += strlen(key) + atoi(key + 0);
        for (int j = 0; j < length; j++)
            out[i] += key[j];
        for (const char *letter = key; *letter; letter++)
            out[i] += *letter;
    }
    for (int i = 0; i < N; i++) { /* expect: speculative */
        snprintf(text, sizeof text, "%d", i * 37 % 150);
        out[i] += text[2];
    }
    SHOW(out);
    own_rows();
    return 0;
}
