/* Does to files all that a program can, and fails unless it finds them as the test has laid them out. */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : (fputs(#condition, stderr), abort()))
#define N 20000

static double values[N];

static void put(const char *name, const char *mode, double value)
{
    FILE *file = fopen(name, mode);
    MUST(file && fprintf(file, "%.17g\n", value) > 0 && fclose(file) == 0);
}

int main(int argc, char **argv)
{
    int day = 0;
    FILE *state = fopen("state", "r");
    MUST(state && fscanf(state, "%d", &day) == 1 && day == 1);
    for (int i = 0; i < N; i++) {
        double x = i;
        for (int k = 0; k < 100; k++)
            x = sqrt(x + 12345);
        values[i] = x + i;
    }
    double result = values[N - 1];

    put("state.new", "w", day + 1);
    MUST(rename("state.new", "state") == 0);
    put("log", "a", result);
    put("pointer", "w", result);
    put(argv[1], "a", result);
    put("/dev/stdout", "a", 1);
    put("/dev/null", "w", 1);
    MUST(unlink("doomed") == 0 && unlink("alias") == 0 && chmod("script", 0700) == 0);
    MUST(rename("old", "older") == 0 && remove("older/inner") == 0 && rmdir("older") == 0);
    MUST(mkdir("staging", 0777) == 0);
    put("staging/result", "w", result);
    MUST(rename("staging", "out") == 0);
    int folder = open("out", O_RDONLY);
    MUST(close(openat(folder, "marker", O_CREAT | O_EXCL, 0600)) == 0);

    char *mapped = mmap(0, 1, PROT_WRITE, MAP_SHARED, open("mapped", O_RDWR), 0);
    MUST(mapped != MAP_FAILED && mapped[0]++ == 'a');
    MUST(close(open("untouched", O_RDWR)) == 0);
    char varying[] = "run-XXXXXX", temporary[] = "tmp-XXXXXX";
    MUST(close(mkstemp(varying)) == 0 && close(mkstemp(temporary)) == 0 && unlink(temporary) == 0);
    put(varying, "w", result);
    MUST(system("cd out && echo child >> ../log && ln ../script second") == 0);

    if (argc > 2 && !strcmp(argv[2], "crash"))
        raise(SIGKILL);
    if (argc > 2) {
        put("waiting", "w", 1);
        pause();
    }
    return 0;
}
