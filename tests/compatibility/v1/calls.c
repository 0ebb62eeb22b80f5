void scale(int n, const double *in, double *out);
double x[99][4], y[99][4];
void f(void) {
    for (int i = 0; i < 99; i++)
        scale(4, x[i], y[i]);
}
