/* Indented as an editor does that turns eight spaces into a tab. */
#include <stdio.h>

static double a[2000][2000], pool[4000];

static void multiply(int n, const double *p, double *q)
{
    int j, k;
    double sum;
	for (j = 0; j < n; j++) {
            sum = 0.0;
	    for (k = 0; k < n; k++) {
		sum = sum + a[j][k] * p[k];
	    }
            q[j] = sum;
	}
}

int main(int argc, char **argv)
{
    (void)argv;
    a[7][3] = pool[3] = 1.5;
    multiply(2001 - argc, pool, pool + 2001 - argc);
    printf("%g\n", pool[2007]);
    return 0;
}
