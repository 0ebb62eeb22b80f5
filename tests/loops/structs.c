/* Structs as programs use them. With an argument, two records share a buffer. */
#include "show.h"
#include <stdlib.h>
#define N 64

struct swarm { int own, all; int *partner; double *at, *pull; };
struct job { int item, depth; };
struct cursor { long at, end; };
struct channel { int slot, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p; double *history, *level; };
struct pair { double *from, *to; };
struct words { double *left, *right; };

static void gather(const int *mine, int *everyone, int n) {
    for (int i = 0; i < n; i++)
        everyone[i] = mine[i];
}

static void copy_words(void *to, const void *from) { *(long *)to = *(const long *)from; }
static double orbit(struct job job) { return job.item * 0.5 + job.depth; }
static int ahead(struct job *job) { return job->item += job->item % 2; }

static void feed(struct channel c, double input) {
    c.history[(int)(c.level[c.slot] + input) % 4] += input;
    c.level[c.slot] = c.history[0];
}

static struct channel new_channel(int slot, double *level) {
    struct channel c = {.slot = slot, .level = level};
    c.history = calloc(4, sizeof *c.history);
    return c;
}

static struct pair new_pair(void) { return (struct pair){calloc(N, sizeof(double)), calloc(N, sizeof(double))}; }

int main(int argc, char **argv) {
    static double out[2 * N], level[N];
    struct swarm *s = malloc(sizeof *s);
    s->own = N;
    s->partner = malloc(N * sizeof *s->partner);
    s->at = malloc(N * sizeof *s->at);
    s->pull = malloc(N * sizeof *s->pull);
    gather(&s->own, &s->all, 1);
    for (int i = 0; i < N; i++)
        s->partner[i] = i * 7 % N, s->at[i] = i;
    for (int i = 0; i < s->all; i++) /* expect: parallel */
        s->pull[i] = s->at[(int)s->at[s->partner[i]] / 2];
    show_bytes("pull", s->pull, N * sizeof(double));

    /* A pointer that is copied as a number is still followed. */
    struct words *w = malloc(sizeof *w);
    w->left = calloc(N, sizeof(double));
    w->right = s->pull + 1;
    copy_words(&w->left, &w->right);
    for (int i = 0; i < N - 1; i++) /* expect: speculative */
        w->left[i] = w->right[(int)(s->at[i] / 2)] + 1;
    show_bytes("left", w->left, (N - 1) * sizeof(double));

    struct pair p = new_pair(), first = new_pair(), copy = first;
    for (int i = 0; i < N; i++) /* expect: parallel */
        copy.to[i] = copy.from[(int)(s->at[i] / 2)] + i;
    for (int step = 0; step < 3; step++) {
        double *spare = p.from;
        p.from = p.to, p.to = argc > 1 ? p.to : spare;
        for (int i = 0; i < N; i++) /* expect: guarded; says do not overlap */
            p.to[i] = p.from[(int)(s->at[i] / 2)] + 1;
    }
    show_bytes("copy", copy.to, N * sizeof(double));
    show_bytes("to", p.to, N * sizeof(double));

    struct job job = {0, 3};
    for (job.item = 1; job.item < N; job.item += 2) /* expect: parallel; writes firstprivate(job */
        out[job.item] = orbit(job);
    SHOW(job);
    for (job.item = 0; job.item < N; job.item++) /* expect: malformed */
        out[ahead(&job)] += 1;
    for (job.item = 0; job.item < N; job.item++) /* expect: malformed */
        out[job.item] += orbit(job), job.depth = job.depth * 3 % 7;
    struct cursor *c = malloc(sizeof *c);
    c->end = N;
    for (c->at = 0; c->at < c->end; c->at++) /* expect: parallel */
        out[c->at] += c->at;
    SHOW(*c);
    for (int i = 0; i < 8; i++) /* expect: parallel */
        for (job.item = 0; job.item < 8; job.item++)
            out[i * 8 + job.item] += job.item;
    SHOW(out);

    struct channel bank[N], made[N];
    for (int i = 0; i < N; i++) {
        bank[i].slot = i, bank[i].level = level;
        bank[i].history = calloc(4, sizeof(double));
        made[i] = new_channel(i, level);
    }
    if (argc > 1)
        made[N - 1].history = made[0].history, bank[N - 1].slot = 0;
    for (int i = 0; i < N; i++) /* expect: guarded; says distinct parts */
        feed(bank[i], i);
    for (int i = 0; i < N; i++) /* expect: guarded; says distinct parts */
        feed(made[i], 4 * i + 4);
    SHOW(level);

    /* Buffers that are parts of one allocation may run into each other. */
    struct channel parts[N] = {0};
    for (int i = 0; i < N; i++)
        parts[i].history = out + i, parts[i].level = level, parts[i].slot = i;
    for (int i = 0; i < N; i++) /* expect: speculative */
        feed(parts[i], 1);
    SHOW(out);
    return argv == 0;
}
