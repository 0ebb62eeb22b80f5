/* What a thread and a process have besides memory: errno, the floating-point environment, signal
   handlers, other threads and children. */
#include "show.h"
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#define N 2000
static double values[N], tables[3][N];
static int from[N], *volatile nowhere;
static sigjmp_buf escape;
static _Thread_local double scale = 1;

static void on_fault(int signal) { siglongjmp(escape, signal); }

static void *relax(void *table) {
    double *cells = table;
    scale = cells == tables[1] ? 2 : 3;
    for (int i = 0; i < N; i++) /* speculate: keeps */
        cells[i] = scale * cos(cells[from[i] / 2] + i);
    return 0;
}

static unsigned nest(int level, unsigned *cells) {
    unsigned last = 0;
    for (int i = 0; i < 400; i++) /* speculate: keeps; squashes */
        if (i % 130 == 129)
            last = cells[i] = last + (level ? nest(level - 1, cells) : cells[i - 130 * (i > 130)] + 1);
    return last;
}

int main(int argc, char **argv) {
    for (int i = 0; i < N; i++)
        from[i] = i;
    errno = 0;
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < N; i++) { /* speculate: keeps */
        if (i == 700)
            fesetround(FE_UPWARD);
        values[i] = values[from[i] / 2] / 3 + log(i == 1501 ? 0 : i + 1.5);
    }
    printf("%d %d %d\n", errno == ERANGE, !!fetestexcept(FE_DIVBYZERO), !!fetestexcept(FE_INVALID));
    fesetround(FE_TONEAREST);

    relax(tables[0]);
    pthread_t threads[2];
    for (int k = 0; k < 2; k++)
        pthread_create(&threads[k], 0, relax, tables[k + 1]);
    for (int k = 0; k < 2; k++)
        pthread_join(threads[k], 0);
    static unsigned cells[400];
    printf("%u\n", nest(2, cells));

    fflush(stdout);
    pid_t child = 1;
    for (int i = 0; i < N; i++) { /* speculate: keeps */
        if (i == 900 && (child = fork()) > 0)
            wait(0);
        values[i] += sin(values[from[i] / 2]);
    }
    SHOW(values), SHOW(tables);
    if (!child)
        return 0;

    struct sigaction seen;
    sigaction(SIGSEGV, 0, &seen);
    printf("%d\n", seen.sa_handler == SIG_DFL);
    fflush(stdout);
    if (argc == 1)
        signal(SIGSEGV, on_fault);
    int caught = sigsetjmp(escape, 1), *last = nowhere;
    for (int i = 0; i < N * !caught; i++) /* speculate: read-mostly */
        if (*(i == 1700 ? last : &from[i]) % 500 == 0)
            dprintf(1, "%d\n", i);
    printf("%d %s\n", caught, argv[0] ? "" : "?");
    return 0;
}
