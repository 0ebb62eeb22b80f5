/* Tasks: `taskwait`, `taskgroup`, `depend` and `taskloop`. */
#define N 100
int a[N], x, y;

static int early(int n) {
    int left, right;
    if (n < 2)
        return n;
#pragma omp task shared(left)
    left = early(n - 1);
    right = early(n - 2);
    right += n;
#pragma omp task shared(right)
    right += 1;
    int sum = right; /* fault: a task that is not waited for writes `right` */
#pragma omp taskwait
    return left + sum;
}

static int late(int n) {
    int left, right;
    if (n < 2)
        return n;
#pragma omp task shared(left)
    left = late(n - 1);
#pragma omp task shared(right)
    right = late(n - 2);
#pragma omp taskwait
    return left + right;
}

void recursions(int n) {
#pragma omp parallel
#pragma omp single
    x = early(n) + late(n);
}

void groups(void) {
#pragma omp parallel
#pragma omp single
    {
#pragma omp task
        {
#pragma omp task
            x = 1;
        }
#pragma omp taskwait
        y = x; /* fault: writes `x` */
    }
#pragma omp parallel
#pragma omp single
    {
#pragma omp taskgroup
#pragma omp task
        {
#pragma omp task
            x = 1;
        }
#pragma omp task if (0)
        y = x;
        y++;
    }
}

void dependences(void) {
#pragma omp parallel
#pragma omp single
    {
#pragma omp task depend(in : x)
        x++;
#pragma omp task depend(in : x)
        y = x; /* fault: one task writes `x` */
    }
#pragma omp parallel
#pragma omp single
    {
#pragma omp task depend(out : x)
        x = a[0] = 1;
#pragma omp task depend(in : x) depend(out : y)
        y = x;
#pragma omp task depend(in : y)
        a[0]++;
#pragma omp taskwait depend(in : y)
        a[1] = x;
    }
}

void in_loops(int n, int *p) {
#pragma omp parallel
#pragma omp single
    for (int i = 1; i < n; i++) {
#pragma omp task depend(out : p[i])
        p[i] = p[i - 1]; /* fault: another reads `p[i - 1]` */
    }
#pragma omp parallel
#pragma omp single
    for (int i = 1; i < n; i++) {
#pragma omp task depend(out : p[i]) depend(in : p[i - 1])
        p[i] = p[i - 1];
    }
#pragma omp parallel
#pragma omp single
    {
        for (int i = 0; i < N; i++) {
#pragma omp task
            a[i] = i;
            if (i == N - 1) {
#pragma omp taskwait
            }
        }
        x = a[0];
    }
}

void task_loops(void) {
#pragma omp parallel
#pragma omp single
    {
#pragma omp taskloop
        for (int i = 0; i < N; i++) /* fault: `x` */
            x += a[i];
#pragma omp taskloop reduction(+ : y)
        for (int i = 0; i < N; i++)
            y += a[i]++;
        y += a[3];
#pragma omp taskloop nogroup
        for (int i = 0; i < N; i++)
            a[i] = i;
        y = a[3]; /* fault: not waited for */
    }
}

/* With no team, each task runs on the one thread. */
void no_team(void) {
#pragma omp task
    x = 1;
#pragma omp task
    x = 2;
}
