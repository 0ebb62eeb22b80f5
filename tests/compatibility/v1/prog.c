int printf(const char *, ...);

static double a[N][N], b[N][N];
static void scatter(int n, const int *to, long *bins) {
    for (int i = 0; i < n; i++)
        bins[to[i]] = bins[to[i]] * 3 + i;
}
int main(int argc, char **argv) {
    int to[N];
    long bins[7] = {0}, sum = 0;
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            a[i][j] += b[i][j] + i * 1 + j;
    for (int i = 0; i < N; i++) {
        to[i] = i * argc % 7;
        sum += (long)a[i][3];
    }
    scatter(N, to, bins);
    printf("%ld %ld\n", sum, bins[2]);
}
