/* Stands between a program and OpenCL. It enforces the rules for a buffer in the host's memory, and on request misbehaves:
 *
 *   STRICT_FAIL=N      the Nth command is reported as failed, once it has run, and so are all after it
 *   STRICT_DISCRETE=1  the second device is a GPU with its own memory
 *   STRICT_SPOIL=1     a kernel's source gets an error */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static struct { cl_mem buffer; char *start, *end; } in_place[100];
static cl_device_id first_device;

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status) {
    cl_mem made = REAL(clCreateBuffer)(context, flags, size, host, status);
    int is_noted = !host;
    for (int at = 0; host && at < 100; at++)
        if ((size_t)host % 128 || (in_place[at].buffer && in_place[at].start < (char *)host + size && (char *)host < in_place[at].end))
            fprintf(stderr, "a host pointer is not aligned, or is in two buffers\n"), abort();
        else if (!is_noted && !in_place[at].buffer)
            in_place[at].buffer = made, in_place[at].start = host, in_place[at].end = (char *)host + size, is_noted = 1;
    return made;
}

cl_int clReleaseMemObject(cl_mem buffer) {
    for (int at = 0; at < 100; at++)
        if (in_place[at].buffer == buffer)
            in_place[at].buffer = NULL;
    return REAL(clReleaseMemObject)(buffer);
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t room, void *value, size_t *size) {
    static int count;
    cl_int status = REAL(clGetEventInfo)(event, what, room, value, size);
    if (getenv("STRICT_FAIL") && ++count >= atoi(getenv("STRICT_FAIL")))
        *(cl_int *)value = CL_OUT_OF_RESOURCES;
    return status;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void *value, size_t *size) {
    cl_int status = REAL(clGetDeviceInfo)(device, what, room, value, size);
    first_device = first_device ? first_device : device;
    if (getenv("STRICT_DISCRETE") && device != first_device && what == CL_DEVICE_TYPE)
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    if (getenv("STRICT_DISCRETE") && device != first_device && what == CL_DEVICE_HOST_UNIFIED_MEMORY)
        *(cl_bool *)value = CL_FALSE;
    return status;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts, const size_t *lengths, cl_int *status) {
    const char *spoiled = "kernel void f(void) { spoiled_on_purpose; }";
    return REAL(clCreateProgramWithSource)(context, getenv("STRICT_SPOIL") ? 1 : count, getenv("STRICT_SPOIL") ? &spoiled : texts, lengths, status);
}
