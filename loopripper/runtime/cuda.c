/* CUDA devices. The driver and NVRTC, which builds the kernels, are loaded at run time. */

enum { MULTIPROCESSORS = 16, MAJOR_VERSION = 75, MINOR_VERSION = 76, NON_BLOCKING = 1, MOST_THREADS = 0 };

static struct {
    int (*cuInit)(unsigned);
    int (*cuDeviceGetCount)(int *);
    int (*cuDeviceGet)(int *, int);
    int (*cuDeviceGetName)(char *, int, int);
    int (*cuDeviceGetAttribute)(int *, int, int);
    int (*cuDeviceTotalMem_v2)(size_t *, int);
    int (*cuDevicePrimaryCtxRetain)(void **, int);
    int (*cuCtxSetCurrent)(void *);
    int (*cuMemGetInfo_v2)(size_t *, size_t *);
    int (*cuStreamCreate)(void **, unsigned);
    int (*cuStreamSynchronize)(void *);
    int (*cuModuleLoadData)(void **, const void *);
    int (*cuModuleGetFunction)(void **, void *, const char *);
    int (*cuFuncGetAttribute)(int *, int, void *);
    int (*cuMemAlloc_v2)(void **, size_t);
    int (*cuMemFree_v2)(void *);
    int (*cuMemcpyHtoDAsync_v2)(void *, const void *, size_t, void *);
    int (*cuMemcpyDtoHAsync_v2)(void *, void *, size_t, void *);
    int (*cuLaunchKernel)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **);
    int (*nvrtcCreateProgram)(void **, const char *, const char *, int, const char **, const char **);
    int (*nvrtcCompileProgram)(void *, int, const char **);
    int (*nvrtcGetCUBINSize)(void *, size_t *);
    int (*nvrtcGetCUBIN)(void *, char *);
    int (*nvrtcDestroyProgram)(void **);
} cu;

static int attribute(const executor *device, int what) {
    int value;
    return cu.cuDeviceGetAttribute(&value, what, (int)(intptr_t)device->handle) ? 0 : value;
}

static int find_devices(executor *devices) {
    const char *names[] = {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"};
    void *library = dlopen(setting("LOOPRIPPER_LIBRARY", "libcuda.so.1"), RTLD_NOW), *compiler = NULL;
    int count, handle;
    FIND(library, cu, cuInit), FIND(library, cu, cuDeviceGetCount), FIND(library, cu, cuDeviceGet), FIND(library, cu, cuDeviceGetName);
    FIND(library, cu, cuDeviceGetAttribute), FIND(library, cu, cuDeviceTotalMem_v2), FIND(library, cu, cuDevicePrimaryCtxRetain);
    FIND(library, cu, cuCtxSetCurrent), FIND(library, cu, cuStreamCreate), FIND(library, cu, cuStreamSynchronize);
    FIND(library, cu, cuModuleLoadData), FIND(library, cu, cuModuleGetFunction), FIND(library, cu, cuFuncGetAttribute);
    FIND(library, cu, cuMemAlloc_v2), FIND(library, cu, cuMemFree_v2), FIND(library, cu, cuMemcpyHtoDAsync_v2);
    FIND(library, cu, cuMemcpyDtoHAsync_v2), FIND(library, cu, cuLaunchKernel), FIND(library, cu, cuMemGetInfo_v2);
    if (!library)
        return note("there is no CUDA driver");
    for (size_t at = 0; at < sizeof names / sizeof *names && !compiler; at++)
        compiler = dlopen(names[at], RTLD_NOW);
    FIND(compiler, cu, nvrtcCreateProgram), FIND(compiler, cu, nvrtcCompileProgram), FIND(compiler, cu, nvrtcGetCUBINSize);
    FIND(compiler, cu, nvrtcGetCUBIN), FIND(compiler, cu, nvrtcDestroyProgram);
    if (!compiler)
        return note("there is no libnvrtc, which comes with the CUDA toolkit");
    if (cu.cuInit(0) || cu.cuDeviceGetCount(&count) || !count)
        return note("there is no CUDA device");
    for (int at = 0; at < LEAST(count, MOST_DEVICES); at++) {
        executor *device = &devices[at];
        if (cu.cuDeviceGet(&handle, at) || cu.cuDeviceGetName(device->name, sizeof device->name, handle) || cu.cuDeviceTotalMem_v2(&device->memory, handle))
            device->is_broken = !note("CUDA device %d does not answer", at);
        device->handle = (void *)(intptr_t)handle, device->largest_buffer = device->memory = device->memory / 8 * 7;
        device->is_gpu = device->has_doubles = 1, device->units = attribute(device, MULTIPROCESSORS);
    }
    return LEAST(count, MOST_DEVICES);
}

/* A context belongs to the thread that uses it, and lanes change threads. */
static int enter(lane *own) { return cu.cuCtxSetCurrent(own->on->context); }

static int open_lane(lane *own) {
    size_t unused, total;
    int status = cu.cuDevicePrimaryCtxRetain(&own->on->context, (int)(intptr_t)own->on->handle);
    status = status ? status : enter(own);
    /* Other programs may hold much of its memory. */
    if (!status && !cu.cuMemGetInfo_v2(&unused, &total))
        own->on->memory = LEAST(own->on->memory, unused / 8 * 7);
    return status ? status : cu.cuStreamCreate(&own->queue, NON_BLOCKING);
}

static void *build(lane *own, const lr_kernel *kernel) {
    char path[PATH_MAX], target[40], *source = allocate(sizeof cuda_prelude + strlen(kernel->source), 1);
    sprintf(target, "-arch=sm_%d%d", attribute(own->on, MAJOR_VERSION), attribute(own->on, MINOR_VERSION));
    const char *texts[] = {target, "--fmad=false", "-w", strcat(strcpy(source, cuda_prelude), kernel->source)};
    int is_cached = cache_path(path, sizeof path, texts, 4), status = enter(own);
    size_t size;
    void *program, *module, *built = NULL;
    char *binary = is_cached ? cache_read(path, &size) : NULL;
    if (!binary && !status && !(status = cu.nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL))) {
        status = cu.nvrtcCompileProgram(program, 3, texts);
        status = status ? status : cu.nvrtcGetCUBINSize(program, &size);
        status = status ? status : cu.nvrtcGetCUBIN(program, binary = allocate(size, 1));
        if (!status && is_cached)
            cache_write(path, binary, size);
        cu.nvrtcDestroyProgram(&program);
    }
    status = status ? status : cu.cuModuleLoadData(&module, binary);
    status = status ? status : cu.cuModuleGetFunction(&built, module, kernel->name);
    free(binary), free(source);
    if (status)
        note("%s cannot build the kernel (error %d)", own->on->name, status);
    return status ? NULL : built;
}

static size_t group_size(lane *own, void *built) {
    int most;
    return enter(own) || cu.cuFuncGetAttribute(&most, MOST_THREADS, built) ? 1 : LEAST(most, GROUP);
}

/* No CUDA device is taken to share the host's memory, so `host` is NULL. */
static void *create_buffer(lane *own, size_t bytes, void *host) {
    void *buffer;
    return host || enter(own) || cu.cuMemAlloc_v2(&buffer, bytes) ? NULL : buffer;
}

static void release_buffer(lane *own, void *buffer) {
    int status = enter(own);
    if ((status = status ? status : cu.cuMemFree_v2(buffer)))
        note("%s cannot release a buffer (error %d)", own->on->name, status);
}

static int finish_kernel(lane *own) { return cu.cuStreamSynchronize(own->queue); }

static int push(lane *own, void *buffer, size_t offset, size_t bytes, const void *from) {
    int status = enter(own);
    status = status ? status : cu.cuMemcpyHtoDAsync_v2((char *)buffer + offset, from, bytes, own->queue);
    return status ? status : finish_kernel(own);
}

static int pull(lane *own, void *buffer, size_t offset, size_t bytes, void *to) {
    int status = enter(own);
    status = status ? status : cu.cuMemcpyDtoHAsync_v2(to, (char *)buffer + offset, bytes, own->queue);
    return status ? status : finish_kernel(own);
}

static int publish(lane *own, void *buffer, size_t offset, size_t bytes) {
    (void)own, (void)buffer, (void)offset, (void)bytes;
    return -1;
}

/* If this fails, the kernel has not started. */
static int start_kernel(lane *own, void *built, const launch *job, lr_range *range, void **buffers, const size_t *items, size_t group) {
    void *arguments[LR_MOST_ARRAYS + 3] = {(void *)job->values, range};
    int status = enter(own);
    for (int at = 0; at <= job->kernel->arrays; at++)
        arguments[2 + at] = &buffers[at];
    return status ? status : cu.cuLaunchKernel(built, items[0] / group, items[1], items[2], group, 1, 1, 0, own->queue, arguments, NULL);
}
