/* Plain regions, `nowait`, `single`, `master`, sections and locks. */
#include <omp.h>
#include <string.h>

#define N 100
double a[N], b[N];
int total, mine;
#pragma omp threadprivate(mine)
void elsewhere(void);

static void add(int *to) { *to += 1; } /* fault: writes `*to` */
static void add_own(int *to) { *to += 1; }

void regions(void) {
    int shared = 0;
#pragma omp parallel
    add(&shared);
#pragma omp parallel
    {
        int own = 0;
        add_own(&own);
        mine++;
        a[omp_get_thread_num()] = own;
    }
#pragma omp parallel
    {
        int id = omp_get_thread_num();
        a[id] = a[id + 1]; /* fault: one thread reads `a[id + 1]` */
    }
#pragma omp parallel
    {
        int id = omp_get_thread_num(), size = N / omp_get_num_threads();
        for (int i = id * size; i < (id + 1) * size; i++)
            a[i] = 0;
        for (int i = id; i < N; i += omp_get_num_threads())
            b[i] = 0;
        if (id == 0)
            total = 1;
    }
}

void no_wait(int n, double *p, double *q) {
#pragma omp parallel
    {
#pragma omp for nowait
        for (int i = 0; i < n; i++)
            p[i] = i;
#pragma omp for
        for (int i = 1; i < n; i++)
            q[i] = p[i - 1]; /* fault: while another reads `p[i - 1]` */
    }
#pragma omp parallel
    {
#pragma omp for
        for (int i = 0; i < n; i++)
            p[i] = i;
#pragma omp for
        for (int i = 1; i < n; i++)
            q[i] = p[i - 1];
    }
#pragma omp parallel
    {
#pragma omp for schedule(static) nowait
        for (int i = 0; i < n; i++)
            p[i] = i;
#pragma omp for schedule(static) nowait
        for (int i = 0; i < n; i++)
            q[i] = p[i];
#pragma omp master
        total = p[0];
    }
}

void time_steps(int steps) {
#pragma omp parallel
    for (int t = 0; t < steps; t++) {
#pragma omp for
        for (int i = 1; i < N; i++)
            b[i] = a[i - 1]; /* fault: `a[i - 1]` */
#pragma omp for nowait
        for (int i = 1; i < N; i++)
            a[i] = 2 * i;
    }
#pragma omp parallel
    for (int t = 0; t < steps; t++) {
#pragma omp for
        for (int i = 1; i < N; i++)
            b[i] = a[i - 1];
#pragma omp for nowait
        for (int i = 1; i < N; i++)
            a[i] = 2 * i;
#pragma omp barrier
    }
}

void set_up(void) {
#pragma omp parallel
    {
#pragma omp master
        total = 5;
        a[omp_get_thread_num()] = total; /* fault: one thread writes `total` */
    }
#pragma omp parallel
    {
#pragma omp single nowait
        total = 0;
#pragma omp for reduction(+ : total) /* fault: `total` */
        for (int i = 0; i < N; i++)
            total += i;
    }
#pragma omp parallel
    {
#pragma omp single
        total = 5;
        a[omp_get_thread_num()] = total;
    }
}

void sections(int middle, int start, double *p) {
#pragma omp parallel sections
    {
#pragma omp section
        for (int i = 0; i <= N / 2; i++)
            a[i] = 1;
#pragma omp section
        for (int i = N / 2; i < N; i++)
            a[i] = 2; /* fault: another writes `a[i]` */
    }
#pragma omp parallel sections
    {
#pragma omp section
        for (int i = 0; i < middle; i++)
            p[i] = a[i] = 1;
#pragma omp section
        for (int i = start; i < N; i++)
            p[i] = a[i] = 2;
    }
}

void locks(void) {
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel
    {
#pragma omp critical(up)
        total++;
#pragma omp critical(down)
        total--; /* fault: do not exclude each other */
    }
#pragma omp parallel
    {
#pragma omp critical(both)
        total++;
#pragma omp critical(both)
        total--;
    }
#pragma omp parallel
    {
        omp_set_lock(&lock);
        total++;
        omp_unset_lock(&lock);
        a[omp_get_thread_num()] = total; /* fault: reads `total` */
    }
#pragma omp parallel
    {
        omp_set_lock(&lock);
        total++;
        a[0] = total;
        omp_unset_lock(&lock);
    }
}

void signals(void) {
    int is_ready = 0;
#pragma omp parallel sections num_threads(2)
    {
#pragma omp section
        {
            total = 1;
#pragma omp atomic write seq_cst
            is_ready = 1;
        }
#pragma omp section
        {
            for (int seen = 0; !seen;) {
#pragma omp atomic read seq_cst
                seen = is_ready;
            }
            total++;
        }
    }
#pragma omp parallel
    {
        elsewhere();
        total++;
        elsewhere();
    }
}

void tickets(void) {
#pragma omp parallel
    {
        int ticket;
#pragma omp atomic capture
        ticket = total++;
        a[ticket] = 1;
        if (ticket == 0)
            b[0] = 1;
    }
}

void own_parts(int n, const double *p) {
    double sum = 0, most = 0;
#pragma omp parallel
    {
        int id = omp_get_thread_num(), size = n / omp_get_num_threads();
        double part = 0;
        for (int i = id * size; i < (id + 1) * size; i++) {
            sum += p[i]; /* fault: `sum` */
            part += p[i];
            a[8 * id + i - id * size] = part;
            if (i == 0)
                total = 1;
        }
        if (part > most)
            most = part; /* fault: `most` */
    }
#pragma omp parallel
    {
        int id = omp_get_thread_num(), threads = omp_get_num_threads();
        for (int i = id; i < n; i += threads) {
            total += i; /* fault: `total` */
            if (i == 0)
                sum = 0;
        }
#pragma omp critical
        if (p[id] > most)
            most = p[id];
    }
}

void rings(void) {
#pragma omp parallel
    {
        int id = omp_get_thread_num(), next = (id + 1) % omp_get_num_threads();
        a[id] = id;
        b[id] = a[next]; /* fault: reads `a[next]` */
    }
#pragma omp parallel
    {
        int id = omp_get_thread_num(), next = (id + 1) % omp_get_num_threads();
        a[next] = id;
#pragma omp barrier
        b[id] = a[id];
    }
}

void library_calls(void) {
#pragma omp parallel sections
    {
        memset(a, 0, 4 * sizeof *a);
#pragma omp section
        total = a[3]; /* fault: one thread writes `a` */
    }
#pragma omp parallel sections
    {
        memset(a, 0, 4 * sizeof *a);
#pragma omp section
        memcpy(b, a + 4, 4 * sizeof *a);
    }
}

void reproducible(void) {
#pragma omp parallel
    {
#pragma omp for order(reproducible : concurrent) nowait
        for (int i = 0; i < N; i++)
            a[i] = i;
#pragma omp for order(reproducible : concurrent)
        for (int i = 0; i < N; i++)
            b[i] = a[i];
    }
}
