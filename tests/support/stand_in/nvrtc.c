/* A stand-in for NVRTC. It compiles nothing: its "machine code" is the source under a heading, which driver.c reads.
 * VERSION is as the driver counts, and OLDEST and NEWEST are architectures. With STAND_IN_REJECT set, it fails. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int architectures[] = {50, 60, 70, 75, 80, 86, 90, 100, 120};
enum { ALL = sizeof architectures / sizeof *architectures, INVALID_OPTION = 5, COMPILATION = 6 };
static const char LOG[] = "kernel.cu(1): error: rejected on purpose";

typedef struct { char *source, *image; int is_native; } program;

int nvrtcVersion(int *major, int *minor) { return *major = VERSION / 1000, *minor = VERSION % 1000 / 10, 0; }

static int list(int *known) {
    int count = 0;
    for (int at = 0; at < ALL; at++)
        if (architectures[at] >= OLDEST && architectures[at] <= NEWEST)
            known[count++] = architectures[at];
    return count;
}

int nvrtcGetNumSupportedArchs(int *count) { return *count = list((int[ALL]){0}), 0; }
int nvrtcGetSupportedArchs(int *known) { return list(known), 0; }

int nvrtcCreateProgram(program **made, const char *source) {
    *made = calloc(1, sizeof **made);
    return (*made)->source = strdup(source), 0;
}

int nvrtcCompileProgram(program *it, int count, const char **options) {
    int architecture = 0, fuses = 1, is_alone = 0;
    for (int at = 0; at < count; at++) {
        it->is_native |= sscanf(options[at], "-arch=sm_%d", &architecture);
        sscanf(options[at], "-arch=compute_%d", &architecture);
        fuses &= strcmp(options[at], "--fmad=false") != 0, is_alone |= strcmp(options[at], "-DLR_ALONE") == 0;
    }
    if (architecture < OLDEST || architecture > NEWEST || fuses)
        return INVALID_OPTION;
    if (getenv("STAND_IN_REJECT"))
        return COMPILATION;
    return asprintf(&it->image, "// %d %d %d\n%s\n%s", it->is_native, architecture, VERSION, is_alone ? "#define LR_ALONE" : "", it->source) < 0;
}

/* There is no machine code for a virtual architecture. */
int nvrtcGetCUBINSize(program *it, size_t *size) { return *size = it->is_native ? strlen(it->image) + 1 : 0, 0; }
int nvrtcGetCUBIN(program *it, char *to) { return it->is_native ? strcpy(to, it->image) : 0, 0; }
int nvrtcGetPTXSize(program *it, size_t *size) { return *size = strlen(it->image) + 1, 0; }
int nvrtcGetPTX(program *it, char *to) { return strcpy(to, it->image), 0; }
int nvrtcGetProgramLogSize(program *it, size_t *size) { return (void)it, *size = sizeof LOG, 0; }
int nvrtcGetProgramLog(program *it, char *to) { return (void)it, strcpy(to, LOG), 0; }
int nvrtcDestroyProgram(program **it) { return free((*it)->source), free((*it)->image), free(*it), 0; }
