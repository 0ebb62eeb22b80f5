void divide(double *a, int n, double by) {
    int i;
    for (i = 0; i < n; i++) a[i] = (i + 1) / by; /* parallel */
}

void multiply(int n, double c[n][n], double a[n][n]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) c[i][j] += a[i][k] * a[k][j];
}
