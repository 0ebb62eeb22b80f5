/* Signals, forks and locales, each after the threads have started. */
#define _GNU_SOURCE
#include <ctype.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#define N 4000
static double values[N];
static int letters[N];
static char texts[N][8];
static volatile sig_atomic_t is_on_first_thread;

static void convert(void) {
    int i, count = 0;
    double sum = 0;
    for (i = 0; i < N; i++) letters[i] = isalpha(i % 256) != 0; /* parallel */
    for (i = 0; i < N; i++) values[i] = atof(texts[i]); /* parallel */
    for (i = 0; i < N; i++) count += letters[i], sum += values[i];
    printf("%d %d\n", count, (int)sum);
    fflush(stdout);
}

static void in_child(long child) {
    int status;
    if (child == 0) {
        alarm(20);
        convert();
        _exit(0);
    }
    wait(&status);
    printf("child %d\n", status);
    fflush(stdout);
}

static void on_alarm(int number) { is_on_first_thread = number && syscall(SYS_gettid) == getpid(); }

int main(void) {
    struct itimerval often = {{0, 20000}, {0, 20000}}, never = {{0, 0}, {0, 0}};
    sigset_t set;
    int i, got;
    for (i = 0; i < N; i++) sprintf(texts[i], "%d,5", i % 9);
    convert();

    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGRTMIN + 1);
    sigprocmask(SIG_BLOCK, &set, 0);
    kill(getpid(), SIGTERM);
    kill(getpid(), SIGRTMIN + 1);
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &often, 0);
    pause();
    setitimer(ITIMER_REAL, &never, 0);
    signal(SIGALRM, SIG_DFL);
    for (i = 0; i < 2; i++) sigwait(&set, &got), printf("signal %d %d\n", got, is_on_first_thread);

    printf("%s\n", setlocale(LC_ALL, "comma"));
    convert();
    uselocale(newlocale(LC_ALL_MASK, "C", 0));
    convert();
    uselocale(LC_GLOBAL_LOCALE);
    convert();

    in_child(fork());
    in_child(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    convert();
    return 0;
}
