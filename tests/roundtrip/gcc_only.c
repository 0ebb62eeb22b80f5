/* clang rejects nested functions and variable-length members. */
#include <stdio.h>

static int offset = 2;

static int nested(int n) {
    int add(int x) { return x + n + offset; }
    return add(1);
}

static int member(int n) {
    struct { int items[n]; } box;
    return sizeof box;
}

int main(void) {
    for (int i = 1; i < 3; i++) printf("%d %d\n", nested(i), member(i));
    return 0;
}
