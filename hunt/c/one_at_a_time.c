/* Stands before Oclgrind's library, which cannot run two queues at once. Each build also takes it half a
   second, so one program, of all the kernels in kernels.cl, serves for them all. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* Their arguments are all words, and extra ones do no harm. */
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j
#define IN_TURN(name)                                                                      \
    long name(WORDS) {                                                                     \
        pthread_mutex_lock(&lock);                                                         \
        long result = ((long (*)(WORDS))dlsym(RTLD_NEXT, #name))(a, b, c, d, e, f, g, h, i, j); \
        pthread_mutex_unlock(&lock);                                                       \
        return result;                                                                     \
    }

IN_TURN(clCreateBuffer)
IN_TURN(clCreateKernel)
IN_TURN(clEnqueueMapBuffer)
IN_TURN(clEnqueueNDRangeKernel)
IN_TURN(clEnqueueReadBuffer)
IN_TURN(clEnqueueUnmapMemObject)
IN_TURN(clEnqueueWriteBuffer)
IN_TURN(clFinish)
IN_TURN(clReleaseMemObject)
IN_TURN(clSetKernelArg)

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
static void *program;

void *clCreateProgramWithSource(void *context, unsigned count, const char **texts, size_t *sizes, int *status) {
    static char all[1 << 24];
    const char *text = all;
    *status = 0;
    if (!program && fread(all, 1, sizeof all - 1, fopen("kernels.cl", "r")))
        program = REAL(clCreateProgramWithSource)(context, 1, &text, NULL, status);
    return program;
}

void *clCreateProgramWithBinary(void *context, unsigned count, void *devices, void *sizes, void *binaries, int *each, int *status) {
    *status = 0;
    if (!program)
        program = REAL(clCreateProgramWithBinary)(context, count, devices, sizes, binaries, each, status);
    return program;
}

int clBuildProgram(void *built, unsigned count, void *devices, const char *options, void *notify, void *data) {
    static int status = 1;
    if (status == 1)
        status = REAL(clBuildProgram)(built, count, devices, options, notify, data);
    return status;
}
