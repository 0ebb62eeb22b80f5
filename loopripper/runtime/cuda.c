/* CUDA devices. The driver is loaded at run time. */

enum { MULTIPROCESSORS = 16, CLOCK = 13, MAJOR_VERSION = 75, MINOR_VERSION = 76, NON_BLOCKING = 1, MOST_THREADS = 0, NO_MEMORY = 2 };

static struct {
    int (*cuInit)(unsigned);
    int (*cuDriverGetVersion)(int *);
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
    int (*cuMemcpyDtoDAsync_v2)(void *, void *, size_t, void *);
    int (*cuMemHostAlloc)(void **, size_t, unsigned);
    int (*cuMemFreeHost)(void *);
} cu;

static int attribute(const executor *device, int what) {
    int value;
    return cu.cuDeviceGetAttribute(&value, what, (int)(intptr_t)device->handle) ? 0 : value;
}

static int find_devices(executor *devices) {
    void *library = dlopen(setting("LOOPRIPPER_LIBRARY", "libcuda.so.1"), RTLD_NOW);
    int count, handle = 0;
    FIND(library, cu, cuInit), FIND(library, cu, cuDeviceGetCount), FIND(library, cu, cuDeviceGet), FIND(library, cu, cuDeviceGetName);
    FIND(library, cu, cuDeviceGetAttribute), FIND(library, cu, cuDeviceTotalMem_v2), FIND(library, cu, cuDevicePrimaryCtxRetain);
    FIND(library, cu, cuCtxSetCurrent), FIND(library, cu, cuStreamCreate), FIND(library, cu, cuStreamSynchronize);
    FIND(library, cu, cuModuleLoadData), FIND(library, cu, cuModuleGetFunction), FIND(library, cu, cuFuncGetAttribute);
    FIND(library, cu, cuMemAlloc_v2), FIND(library, cu, cuMemFree_v2), FIND(library, cu, cuMemcpyHtoDAsync_v2);
    FIND(library, cu, cuMemcpyDtoHAsync_v2), FIND(library, cu, cuLaunchKernel), FIND(library, cu, cuMemGetInfo_v2);
    FIND(library, cu, cuDriverGetVersion), FIND(library, cu, cuMemcpyDtoDAsync_v2), FIND(library, cu, cuMemHostAlloc), FIND(library, cu, cuMemFreeHost);
    if (!library)
        return note("there is no CUDA driver");
    if (cu.cuInit(0) || cu.cuDeviceGetCount(&count) || !count)
        return note("there is no CUDA device");
    if (cu.cuDriverGetVersion(&driver_version) || !load_compilers())
        return note("there is no libnvrtc, which comes with the CUDA toolkit");
    for (int at = 0; at < LEAST(count, MOST_DEVICES); at++) {
        executor *device = &devices[at];
        if (cu.cuDeviceGet(&handle, at) || cu.cuDeviceGetName(device->name, sizeof device->name, handle) || cu.cuDeviceTotalMem_v2(&device->memory, handle))
            device->is_broken = !note("CUDA device %d does not answer", at);
        device->handle = (void *)(intptr_t)handle, device->largest_buffer = device->memory = device->memory / 8 * 7;
        device->is_gpu = device->has_doubles = 1, device->units = attribute(device, MULTIPROCESSORS);
        device->power = (double)device->units * MOST(attribute(device, CLOCK), 1);
        device->widest_group[0] = device->widest_group[1] = 1024, device->widest_group[2] = 64;
    }
    return LEAST(count, MOST_DEVICES);
}

/* A context belongs to the thread that uses it, and lanes change threads. */
static int enter(lane *own) { return cu.cuCtxSetCurrent(own->on->context); }

static int open_lane(lane *own) {
    int status = cu.cuDevicePrimaryCtxRetain(&own->on->context, (int)(intptr_t)own->on->handle);
    status = status ? status : enter(own);
    return status ? status : cu.cuStreamCreate(&own->queue, NON_BLOCKING);
}

static void *build(lane *own, const lr_kernel *kernel, int is_alone) {
    int architecture = 10 * attribute(own->on, MAJOR_VERSION) + attribute(own->on, MINOR_VERSION);
    char *image = compile(own->on, architecture, kernel, is_alone);
    void *module, *built = NULL;
    if (!image)
        return NULL;
    int status = enter(own);
    status = status ? status : cu.cuModuleLoadData(&module, image);
    status = status ? status : cu.cuModuleGetFunction(&built, module, kernel->name);
    free(image);
    if (status)
        note("%s cannot load the kernel (error %d)", own->on->name, status);
    return status ? NULL : built;
}

static size_t most_members(lane *own, void *built) {
    int most;
    return enter(own) || cu.cuFuncGetAttribute(&most, MOST_THREADS, built) ? 1 : most;
}

static int is_shortage(int status) { return status == NO_MEMORY; }

/* What this program may have in all. Other programs may hold much of the memory. */
static size_t free_memory(lane *own) {
    size_t unused, total;
    return enter(own) || cu.cuMemGetInfo_v2(&unused, &total) ? own->on->most_memory : unused / 8 * 7 + own->on->allocated;
}

/* No CUDA device is taken to share the host's memory, so nothing is done in place. */
static int create_buffer(lane *own, buffer *made, void *in_place) {
    int status = in_place ? -1 : enter(own);
    return status ? status : cu.cuMemAlloc_v2(&made->handle, made->bytes);
}

static void release_buffer(lane *own, void *handle) {
    if (!enter(own))
        cu.cuMemFree_v2(handle);
}

static char *pin(lane *own, buffer *made) {
    if (enter(own) || cu.cuMemHostAlloc(&made->handle, made->bytes, 0))
        made->handle = NULL;
    return made->handle;
}

static void unpin(lane *own, void *handle, char *memory) {
    (void)memory;
    if (!enter(own))
        cu.cuMemFreeHost(handle);
}

static int wait_for(lane *own) {
    int status = enter(own);
    return status ? status : cu.cuStreamSynchronize(own->queue);
}

/* This and the next four only start their work. */
static int push(lane *own, void *handle, size_t offset, size_t bytes, const void *from) {
    int status = enter(own);
    return status ? status : cu.cuMemcpyHtoDAsync_v2((char *)handle + offset, from, bytes, own->queue);
}

static int pull(lane *own, void *handle, size_t offset, size_t bytes, void *to) {
    int status = enter(own);
    return status ? status : cu.cuMemcpyDtoHAsync_v2(to, (char *)handle + offset, bytes, own->queue);
}

static int copy_within(lane *own, void *to, size_t to_offset, void *from, size_t from_offset, size_t bytes) {
    int status = enter(own);
    return status ? status : cu.cuMemcpyDtoDAsync_v2((char *)to + to_offset, (char *)from + from_offset, bytes, own->queue);
}

static int publish(lane *own, void *handle, size_t offset, size_t bytes) {
    (void)own, (void)handle, (void)offset, (void)bytes;
    return -1;
}

/* If this fails, the kernel has not started. */
static int start_kernel(lane *own, void *built, const launch *job, grid *cut, void **handles) {
    void *arguments[LR_MOST_ARRAYS + 3] = {(void *)job->values, &cut->range};
    const size_t *items = cut->items, *group = cut->group;
    int status = enter(own);
    for (int at = 0; at <= job->kernel->arrays; at++)
        arguments[2 + at] = &handles[at];
    return status ? status : cu.cuLaunchKernel(built, items[0] / group[0], items[1] / group[1], items[2] / group[2],
                                               group[0], group[1], group[2], 0, own->queue, arguments, NULL);
}
