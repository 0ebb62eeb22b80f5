/* Does each thing that its arguments name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static double a[500000];

int main(int argc, char **argv) {
    for (int i = 0; i < 500000; i++)
        a[i] = i / 3.0;
    for (int at = 1; at < argc; at++) {
        if (!strcmp(argv[at], "daemon") && fork() == 0) {
            /* It leaves the process group, as a server does. */
            setsid();
            dprintf(9, "%d", getpid());
            FILE *file = fopen("daemon", "w");
            fprintf(file, "%d", getpid());
            fclose(file);
            pause();
        }
        while (!strcmp(argv[at], "daemon") && access("daemon", F_OK))
            usleep(20000);
        if (!strcmp(argv[at], "wander") && chdir("/"))
            abort();
        while (!strcmp(argv[at], "flood"))
            puts("flood");
        if (!strcmp(argv[at], "hang"))
            pause();
    }
    printf("%g\n", a[99]);
}
