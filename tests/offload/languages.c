/* Valid C that, as it is written, is not valid C++ or OpenCL C. */
#include "show.h"
#include <stdbool.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wbool-operation"

#define SIZE 70
static double from[SIZE], to[SIZE];
static signed char bytes[SIZE];
static bool flags[SIZE];

static double first(const void *memory) {
    const double *numbers = memory;
    return *numbers;
}

static int as_byte(const void *memory) { return *(const unsigned char *)memory; }

int main(int argc, char **argv) {
    int n = argc > 2 ? atoi(argv[1]) : 0;
    for (int i = 0; i < SIZE; i++)
        from[i] = i % 3 * 0.25, bytes[i] = 5 - i, flags[i] = i % 2;
    for (int i = 0; i < n; i++) { /* offload: (LR_GLOBAL double *)memory */
        double own[2] = {from[i], 1};
        to[i] = first(&from[i]) + first(own) + as_byte(&bytes[i]);
    }
    SHOW(to);
    for (int i = 0; i < n; i++) { /* offload: flags[i] -= 1 */
        bool seen = i % 3;
        double compl = from[i] ? 1 - from[i] : 7;
        int typeid = i, wchar_t = 2;
        seen++;
        --flags[i];
        to[i] = compl + typeid * wchar_t + seen;
        double *own = &to[i];
        switch (i - 1u) {
        case -1:
            *own += 2;
        }
        int i = 3, __device__ = 1;
        for (int j = 0; j < 2; j++) {
            int j = 5;
            *own += i * j + __device__;
        }
    }
    SHOW(to), SHOW(flags);
    return 0;
}
