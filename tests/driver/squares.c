/* One loop worth making parallel, and a result that is shown in the way that the argument names. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define N 20000

static double values[N];

static double now(void)
{
    struct timeval time;
    gettimeofday(&time, NULL);
    return time.tv_sec + time.tv_usec * 1e-6;
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    double started = now(), seed = strcmp(way, "seed") ? 0 : time(NULL) % 1000 + clock();
    for (int i = 0; i < N; i++) {
        double x = i + seed;
        for (int k = 0; k < 300; k++)
            x = sqrt(x + 12345);
        values[i] = x + i + seed;
    }
    double result = values[N - 1], seconds = now() - started;

    if (!strcmp(way, "timed") || !strcmp(way, "seed"))
        printf("%.17g in %.6f s, %.1f Mop/s\n", result, seconds, N / seconds);
    else if (!strcmp(way, "timing"))
        printf("%.6f s\n", seconds + (result < 0));
    else if (!strcmp(way, "stderr"))
        fprintf(stderr, "%.17g\n", result);
    else if (!strcmp(way, "file"))
        fprintf(fopen("result.txt", "a"), "%.17g\n", result);
    else if (!strcmp(way, "status"))
        return (int)result % 100 + 1;
    else if (!strcmp(way, "pid"))
        printf("process %d: %.17g\n", (int)getpid(), result);
    else if (strcmp(way, "silent"))
        printf("%s %s\nresult %.17g\n", argv[0], __FILE__, result);
    return result < 0;
}
