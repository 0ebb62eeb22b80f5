/* Answers each line of its input. With an argument it prompts for each, and with two it counts its peak memory. */
#include "work.h"
#include <sys/resource.h>

int main(int argc, char **argv)
{
    char line[64];
    struct rusage usage;
    (void)argv;
    while (argc == 2) { /* expect: head fgets */
        printf("next?\n");
        fflush(stdout);
        if (!fgets(line, sizeof line, stdin))
            break;
        printf("%u\n", work(atoi(line)) + work(line[0]));
    }
    while (fgets(line, sizeof line, stdin)) { /* expect: head fgets; tail fflush */
        printf("%u %s", work(atoi(line)) + work(line[0]), line);
        if (argc == 1)
            fflush(stdout);
    }
    if (argc > 2 && getrusage(RUSAGE_SELF, &usage) == 0)
        printf("%ld\n", usage.ru_maxrss);
    return 0;
}
