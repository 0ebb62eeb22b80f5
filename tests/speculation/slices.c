/* Iterations that are cut by their dependences, each beside a near miss. */
#include "show.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#define N 1500

static unsigned mix(unsigned x) {
    for (int k = 0; k < 4; k++)
        x = (x ^ x >> 13) * 2654435761u + 1;
    return x;
}

static unsigned stir(unsigned x) {
    for (int k = 0; k < 20; k++)
        x = mix(x);
    return x;
}

static struct cluster { double centre[2], mean[2]; long members; } clusters[N];
static int used;

static double distance(const double *a, const double *b) { return fabs(a[0] - b[0]) + fabs(a[1] - b[1]); }

static int nearest(const double *x, int by_mean) {
    for (int c = 0; c < used; c++)
        if (distance(by_mean ? clusters[c].mean : clusters[c].centre, x) < 1.5)
            return c;
    return -1;
}

static void join(struct cluster *cluster, const double *x) {
    long members = ++cluster->members;
    for (int d = 0; d < 2; d++)
        cluster->mean[d] += (x[d] - cluster->mean[d]) / members;
}

static int assign(const double *x) {
    int c = 0;
    while (c < used && distance(clusters[c].centre, x) >= 1.5)
        c++;
    if (c == used)
        memcpy(clusters[used++].centre, x, sizeof clusters->centre);
    join(&clusters[c], x);
    return c;
}

static struct word { char text[8]; int count; } words[N];
static int known;

static int note(const char *text, size_t length) {
    for (int k = 0; k < known; k++)
        if (memcmp(words[k].text, text, length) == 0) {
            words[k].count++;
            return k;
        }
    strcpy(words[known].text, text);
    return known++;
}

static unsigned draw(void) {
    static unsigned state = 1;
    return (state = state * 1664525 + 1013904223) >> 8;
}

static struct point { int x, y, hits; } points[40];

/* It runs on from `x` into `y` and `hits`. */
static int sum_of(const int *members) {
    int sum = 0;
    for (int k = 0; k < 3 * 40; k++)
        sum += members[k];
    return sum;
}

static unsigned turns(void) {
    static __thread unsigned count;
    return count++;
}

struct node { unsigned key; struct node *next; };
static int labels[N], cells[N];

int main(void) {
    int listed = 0;
    for (int i = 0; i < N; i++) { /* speculate: read-mostly with deferred operations with replayed statements; keeps; squashes */
        double x[2] = { mix(i) % 9, mix(~i) % 7 };
        labels[listed++] = assign(x);
    }
    SHOW(labels), SHOW(clusters);
    for (int i = 0; i < N; i++) { /* speculate: not replayed */
        double x[2] = { mix(i) % 9, mix(~i) % 7 };
        int c = nearest(x, 1);
        if (c >= 0)
            clusters[c].mean[i % 2] = x[i % 2];
    }
    SHOW(clusters);
    for (int i = 0; i < N; i++) /* speculate: not deferred; not replayed */
        points[sum_of(&points[0].x) % 40].hits++;
    SHOW(points);

    for (int i = 0; i < N; i++) { /* speculate: predicted recurrences (`state`); keeps; squashes */
        char text[12] = "";
        snprintf(text, sizeof text, "w%u", draw() % 30);
        /* Now and then the comparison runs on into the count. */
        labels[i] = note(text, i % 400 == 399 ? sizeof text : 8);
    }
    SHOW(labels), SHOW(words);
    for (int i = 0; i < N; i++) /* speculate: not predicted */
        if (note("w7", 3) + labels[i] > 20)
            cells[i] = draw();

    struct node *list = 0, *at;
    for (int i = 0; i < N; i++) { /* speculate: replayed statements; keeps */
        unsigned *scratch = malloc(20 * sizeof *scratch), key = 0;
        for (int k = 0; k < 20; k++)
            scratch[k] = mix(i + k);
        for (int k = 0; k < 20; k++)
            key = 3 * key + scratch[scratch[k] % 20];
        free(scratch);
        struct node *node = malloc(sizeof *node);
        if (!node)
            exit(1);
        node->key = key, node->next = list;
        list = node;
    }
    unsigned mixed, last = 0;
    for (at = list; at; at = at->next) { /* speculate: predicted recurrences (`at`); keeps */
        mixed = mix(at->key);
        if (mixed % 3 == 0)
            last = mixed;
        if (mixed % 100 == 0)
            printf("%u %u\n", mixed, last);
        if (mixed % 500 == 1 && at->next)
            at->next = at->next->next;
    }

    /* The last statement may write what the next iteration reads. */
    listed = 1;
    for (int i = 1; i < N; i++) /* speculate: by replayed statements; not read-mostly with; keeps */
        if (stir(cells[mix(i) % N] + i) % 2)
            cells[listed++] = i;
    for (int i = 0; i < N; i++) { /* speculate: replayed statements; keeps */
        if (i % 200 == 0)
            printf("%m\n");
        double x = mix(i) % 97 == 0 ? exp(1000 + i) : log((double)(mix(i) % 89) - 1);
        if (i % 301 == 0)
            labels[labels[0] % N] += x > 0;
    }
    /* No other function can run these statements. */
    int rare = 0;
    for (int i = 0; i < N; i++) { /* speculate: keeps */
        unsigned key = stir(cells[mix(i) % N] + i);
        if (key % 200 == 0)
            printf("%s %d\n", __func__, rare++);
        if (key % 300 == 1)
            cells[i] = turns() + rare++;
    }
    /* The prefix steps an induction that is in memory, and some iterations end with it. */
    listed = 0;
    for (int i = 0; i < N; i++) { /* speculate: validated prefix; keeps */
        int *count = &listed, place = listed++;
        unsigned key = stir(cells[mix(i) % N] + place);
        if (key % 5 == 1)
            continue;
        cells[i] = errno += count != 0;
    }
    SHOW(listed);
    SHOW(cells), SHOW(labels), SHOW(last);
    printf("%d %u\n", errno, draw());
    return 0;
}
