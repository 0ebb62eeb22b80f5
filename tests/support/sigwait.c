/* Waits for a signal that it blocks once the other threads exist, then dies of one that it does not block. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static int numbers[1000];

int main(void) {
    for (int i = 0; i < 1000; i++)
        numbers[i] = i;
    sigset_t set;
    int got;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    sigwait(&set, &got);
    printf("%d %d\n", numbers[77], got == SIGUSR1);
    fflush(stdout);
    kill(getpid(), SIGTERM);
    return 0;
}
