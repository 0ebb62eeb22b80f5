/* What programs do that must not upset the probes, nor be upset by them. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *work(void *sum)
{
    for (int i = 0; i < 1000; i++) /* expect: entries=1 trips=1000 */
        *(int *)sum += i;
    return sum;
}

static int dispatch(void)
{
    static void *const targets[] = {&&again, &&out};
    int count = 0;
    for (;;) { /* expect: entries=1 trips=3 */
        goto *targets[++count == 3];
    again:;
    }
out:
    return count;
}

int main(void)
{
    int failed = errno || getenv("BFCA_PROFILE") || chdir("/") || dispatch() != 3;
    pid_t child = fork();
    for (int i = 0; i < (child ? 4 : 50); i++) /* expect: entries=1 trips=4 */
        puts("<Program>");
    if (!child)
        exit(0);
    wait(NULL);

    int sum = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, work, &sum);
    pthread_join(thread, NULL);

    int squares = ({
        int total = 0;
        for (int i = 1; i <= 3; i++) /* expect: entries=1 trips=3 */
            total += i * i;
        total;
    });
    fputs("<Program>\n", stderr);
    return failed || sum != 499500 || squares != 14;
}
