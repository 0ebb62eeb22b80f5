/* Prints each result of a device's exp, log and pow that is further from the host's than OpenCL allows. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#define COUNT 200000
static double x[COUNT], y[COUNT], got[COUNT][3];
static const double odd[] = {0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1e-310, 1e308, -1e308, 709.9, -745, 1 + 0x1p-52, INFINITY, -INFINITY, NAN};
enum { ODD = sizeof odd / sizeof *odd };

static void compare(const char *name, int at, double own, double hosts, double ulps) {
    int is_same = isnan(own) ? isnan(hosts) : own == hosts && !signbit(own) == !signbit(hosts);
    if (!is_same && !(own != hosts && fabs(own - hosts) <= ulps * (nextafter(fabs(hosts), INFINITY) - fabs(hosts))))
        printf("%s(%a, %a) = %a, not %a\n", name, x[at], y[at], own, hosts);
}

static void on_device(void)
{
    for (int i = 0; i < COUNT; i++)
        got[i][0] = exp(y[i]), got[i][1] = log(x[i]), got[i][2] = pow(x[i], y[i]);
}

int main(void) {
    for (int i = 0; i < COUNT; i++) {
        x[i] = i < ODD * ODD ? odd[i % ODD] : ldexp(0.5 + drand48(), i % 3 ? i % 5 - 2 : i % 2100 - 1070);
        y[i] = i < ODD * ODD ? odd[i / ODD] : (drand48() - 0.5) * (i % 2 ? 1500 / fabs(log(x[i])) : 8);
    }
    on_device();
    for (int i = 0; i < COUNT; i++) {
        compare("exp", i, got[i][0], exp(y[i]), 3), compare("log", i, got[i][1], log(x[i]), 3);
        compare("pow", i, got[i][2], pow(x[i], y[i]), 16);
    }
    return 0;
}
