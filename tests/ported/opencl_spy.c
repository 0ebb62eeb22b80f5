/* Prints the options of a build. With ROUNDS set, the device can round correctly, and nothing is built. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

__typeof__(clGetDeviceInfo) __real_clGetDeviceInfo;
__typeof__(clBuildProgram) __real_clBuildProgram;

cl_int __wrap_clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value, size_t *used) {
    if (what != CL_DEVICE_SINGLE_FP_CONFIG)
        return __real_clGetDeviceInfo(device, what, size, value, used);
    *(cl_device_fp_config *)value = CL_FP_INF_NAN | (getenv("ROUNDS") ? CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT : 0);
    return CL_SUCCESS;
}

cl_int __wrap_clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                             void (*notify)(cl_program, void *), void *data) {
    puts(options);
    if (getenv("ROUNDS"))
        exit(0);
    return __real_clBuildProgram(program, count, devices, options, notify, data);
}
