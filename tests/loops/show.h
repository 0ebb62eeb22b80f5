/* Prints a hash of some bytes, so that a test's output tells of every element. */
#include <stdio.h>

static inline void show_bytes(const char *name, const void *data, size_t size) {
    unsigned long hash = 0;
    for (size_t i = 0; i < size; i++)
        hash = hash * 31 + ((const unsigned char *)data)[i];
    printf("%s %lu\n", name, hash);
}

#define SHOW(object) show_bytes(#object, &(object), sizeof(object))
