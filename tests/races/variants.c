/* A call may reach a variant of its function, and a clause may give each iteration its value. */
int a[100], total;

void shared_fill(void) {
#pragma omp for
    for (int i = 0; i < 100; i++)
        a[i] = i;
}

#pragma omp declare variant(shared_fill) match(construct = {parallel})
void fill(void) {
    for (int i = 0; i < 100; i++)
        a[i] = i;
}

void both(int factor) {
    int power = 1;
#pragma omp parallel
    {
        total++; /* fault: `total` */
        fill();
    }
#pragma omp parallel for induction(step(factor), * : power)
    for (int i = 0; i < 100; i++) {
        a[i] = power;
        power *= factor;
    }
}
