/* Calls a parallel loop in another file, before and after a fork. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

void fill(int n, int *a);
static int a[1000000];

int main(void) {
    fill(1000000, a);
    if (fork() == 0) {
        fill(1000000, a);
        printf("child %d\n", a[3]);
        return 0;
    }
    wait(NULL);
    printf("parent %d\n", a[3]);
    return 0;
}
