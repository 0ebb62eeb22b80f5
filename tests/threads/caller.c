/* Knows nothing of the threads in the library that it loads. */
#include <dlfcn.h>
#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
static double a[80][80], c[80][80];

static void use(void *library) {
    ((void (*)(double *, int, double))dlsym(library, "divide"))(*a, 80 * 80, 7);
    ((void (*)(int, void *, void *))dlsym(library, "multiply"))(80, c, a);
    for (int i = 0; i < 80; i += 13) printf("%a %a\n", a[i][1], c[i][1]);
    fflush(stdout);
}

int main(int count, char **words) {
    void *library = dlopen(words[1], RTLD_NOW);
    int status, modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TONEAREST};
    sigset_t set;
    for (int i = 0; i < 4; i++) fesetround(modes[i]), use(library);
    if (count > 2) return 0;
    if (fork() == 0) alarm(20), use(library), _exit(0);
    wait(&status);
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, 0);
    kill(getpid(), SIGTERM);
    use(library);
    dlclose(library);
    usleep(20000);
    printf("child %d\n", status);
}
