/* Compiles standard input with the NVRTC at a path, for the options after it. Prints the size of the machine code. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words) {
    static char source[1 << 20], log[1 << 20];
    void *library = dlopen(words[1], RTLD_NOW), *program;
    if (!library)
        return fprintf(stderr, "%s\n", dlerror()), 1;
    int (*create)(void **, const char *, const char *, int, void *, void *) = dlsym(library, "nvrtcCreateProgram");
    int (*compile)(void *, int, char **) = dlsym(library, "nvrtcCompileProgram");
    int (*get_log)(void *, char *) = dlsym(library, "nvrtcGetProgramLog");
    int (*get_size)(void *, size_t *) = dlsym(library, "nvrtcGetCUBINSize");
    size_t size = fread(source, 1, sizeof source - 1, stdin);
    if (create(&program, source, "kernels.cu", 0, NULL, NULL))
        return 1;
    if (compile(program, count - 2, words + 2) || get_size(program, &size))
        return get_log(program, log), fputs(log, stderr), 1;
    printf("%zu\n", size);
}
