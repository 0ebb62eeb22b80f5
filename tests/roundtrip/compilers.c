/* Code that depends on which compiler reads it. */
#include <stdio.h>

#ifndef __has_feature
#define __has_feature(x) 0
#endif
#define IS_NEW (__GNUC__ > 4)

int main(void) {
#if defined(__clang__) || \
    __has_feature(c_atomic)
    const char *name = "clang";
#elif IS_NEW
    const char *name = "gcc";
#else
    const char *name = "old gcc";
#endif
#ifndef __clang__
#else
    puts("only clang");
#endif
    puts(name);
    return 0;
}
