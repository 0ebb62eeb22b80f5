/* Stands in for CUDA's driver and NVRTC: a large device of which other programs have left 8 bytes. It computes nothing. */
#include <stddef.h>
#include <string.h>

#define SUCCEEDS(name) int name(void) { return 0; }
SUCCEEDS(cuInit) SUCCEEDS(cuDevicePrimaryCtxRetain) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuStreamCreate) SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuModuleLoadData) SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemcpyHtoDAsync_v2) SUCCEEDS(cuMemcpyDtoHAsync_v2) SUCCEEDS(cuLaunchKernel)
SUCCEEDS(nvrtcCreateProgram) SUCCEEDS(nvrtcCompileProgram) SUCCEEDS(nvrtcGetCUBIN) SUCCEEDS(nvrtcDestroyProgram)

static char anything;

int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device) { return *device = 0, 0; }
int cuDeviceGetName(char *name) { return strcpy(name, "Full"), 0; }
int cuDeviceGetAttribute(int *value) { return *value = 8, 0; }
int cuFuncGetAttribute(int *value) { return *value = 64, 0; }
int cuDeviceTotalMem_v2(size_t *total) { return *total = 1 << 30, 0; }
int cuMemGetInfo_v2(size_t *unused, size_t *total) { return *unused = 8, cuDeviceTotalMem_v2(total); }
int cuModuleGetFunction(void **function) { return *function = &anything, 0; }
int cuMemAlloc_v2(void **buffer) { return *buffer = &anything, 0; }
int nvrtcGetCUBINSize(void *program, size_t *size) { return (void)program, *size = 1, 0; }
