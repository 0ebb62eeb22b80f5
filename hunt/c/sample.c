/* What fuzzed rules and pragmas are applied to, and the first of the fuzzed documents. */
double pow(double, double);
struct point { double x; int k : 3; } p;
double a[9][9];
int f(int n, unsigned u, double *b) {
    int sum = 0, i = 0;
    double t;
#pragma omp parallel for private(t) reduction(+ : sum)
    for (int j = 0; j < n; j++) {
        t = b[j];
        sum += pow(t, 2) > p.x ? u % 8 : j * 1;
    }
    while (i < n) {
        a[i][0] = -b[i + 0];
        i++;
    }
    return sum;
}
