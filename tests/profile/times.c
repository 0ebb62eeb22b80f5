/* Where time is spent after each way of leaving a loop. A sleep is the only thing that takes any,
   so a loop is `busy` or `idle` however loaded the machine is: first inclusive, then exclusive. */
#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

static jmp_buf escape;

static void nap(void)
{
    if (usleep(300000) != 0)
        abort();
}

static void leave(int how)
{
    for (int i = 0; i < 9; i++) { /* expect: time=idle,idle */
        if (how == 0)
            return;
        for (int j = 0; j < 9; j++) /* expect: time=idle,idle */
            longjmp(escape, 1);
    }
}

static void descend(int depth)
{
    for (int i = 0; i < 1; i++) /* expect: time=busy,busy */
        depth ? descend(depth - 1) : nap();
}

static void nap_in_loop(void)
{
    for (int i = 0; i < 1; i++) /* expect: time=busy,idle */
        for (int j = 0; j < 1; j++) /* expect: time=busy,busy */
            nap();
}

int main(void)
{
    for (int i = 0; i < 9; i++) { /* expect: time=idle,idle */
        leave(0);
        if (i == 3)
            goto out;
    }
out:
    nap();
    if (!setjmp(escape))
        for (;;) /* expect: time=idle,idle */
            leave(1);
    nap();
    for (int i = 0; i < 1; i++) /* expect: time=busy,idle */
        descend(6000);
    for (int i = 0; i < 1; i++) /* expect: time=busy,idle */
        nap_in_loop();
    for (;;) { /* expect: time=busy,busy */
        leave(0);
        nap();
        _exit(0);
    }
}
