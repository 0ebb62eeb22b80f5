/* `errno` is cleared before loops that leave it alone, and looked at after them. */
#include <errno.h>
#include <stdio.h>

static double a[100000];

static void fill(int n) {
    for (int i = 0; i < n; i++) /* parallel */
        a[i] = i * 0.5 / (i + 1);
}

int main(void) {
    errno = 0;
    fill(100000);
    printf("%g\n", a[77]);
    printf("%d\n", errno == ENOENT);
    return 0;
}
