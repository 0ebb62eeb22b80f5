/* OpenCL devices. The library is loaded at run time, so the program needs none to build or to start. */

/* The constants of the OpenCL 1.2 specification that are used. */
enum {
    TYPE_CPU = 2, TYPE_GPU = 4, DEVICE_TYPE = 0x1000, COMPUTE_UNITS = 0x1002, ADDRESS_BITS = 0x100D,
    MAX_ALLOCATION = 0x1010, SINGLE_CONFIG = 0x101B, GLOBAL_MEMORY = 0x101F, DEVICE_NAME = 0x102B, DRIVER_VERSION = 0x102D,
    DOUBLE_CONFIG = 0x1032, UNIFIED_MEMORY = 0x1035, ROUNDED_DIVIDE = 128, READ_WRITE = 1, USE_HOST_POINTER = 8, MAP_READ = 1,
    BINARY_SIZES = 0x1165, BINARIES = 0x1166, KERNEL_GROUP = 0x11B0, ITEM_SIZES = 0x1005, CLOCK = 0x100C, BASE_ALIGNMENT = 0x1019,
    BUILD_LOG = 0x1183, ALLOCATE_HOST_POINTER = 16, MAP_WRITE = 2, NO_DEVICE_MEMORY = -4, NO_RESOURCES = -5, NO_MEMORY = -6, BAD_SIZE = -61,
    EXECUTION_STATUS = 0x11D3
};

#define INTEL_VECTORIZER "CL_CONFIG_USE_VECTORIZER"

static struct {
    int (*clGetPlatformIDs)(unsigned, void **, unsigned *);
    int (*clGetDeviceIDs)(void *, uint64_t, unsigned, void **, unsigned *);
    int (*clGetDeviceInfo)(void *, unsigned, size_t, void *, size_t *);
    void *(*clCreateContext)(void *, unsigned, void **, void *, void *, int *);
    void *(*clCreateCommandQueue)(void *, void *, uint64_t, int *);
    void *(*clCreateProgramWithSource)(void *, unsigned, const char **, const size_t *, int *);
    void *(*clCreateProgramWithBinary)(void *, unsigned, void **, const size_t *, char **, int *, int *);
    int (*clBuildProgram)(void *, unsigned, void **, const char *, void *, void *);
    int (*clGetProgramInfo)(void *, unsigned, size_t, void *, size_t *);
    int (*clGetProgramBuildInfo)(void *, void *, unsigned, size_t, void *, size_t *);
    int (*clReleaseProgram)(void *);
    void *(*clCreateKernel)(void *, const char *, int *);
    int (*clGetKernelWorkGroupInfo)(void *, void *, unsigned, size_t, void *, size_t *);
    void *(*clCreateBuffer)(void *, uint64_t, size_t, void *, int *);
    int (*clReleaseMemObject)(void *);
    int (*clEnqueueWriteBuffer)(void *, void *, unsigned, size_t, size_t, const void *, unsigned, void *, void *);
    int (*clEnqueueReadBuffer)(void *, void *, unsigned, size_t, size_t, void *, unsigned, void *, void *);
    int (*clEnqueueCopyBuffer)(void *, void *, void *, size_t, size_t, size_t, unsigned, void *, void *);
    void *(*clEnqueueMapBuffer)(void *, void *, unsigned, uint64_t, size_t, size_t, unsigned, void *, void *, int *);
    int (*clEnqueueUnmapMemObject)(void *, void *, void *, unsigned, void *, void *);
    int (*clSetKernelArg)(void *, unsigned, size_t, const void *);
    int (*clEnqueueNDRangeKernel)(void *, void *, unsigned, const size_t *, const size_t *, const size_t *, unsigned, void *, void *);
    int (*clGetEventInfo)(void *, unsigned, size_t, void *, size_t *);
    int (*clReleaseEvent)(void *);
    int (*clFlush)(void *);
    int (*clFinish)(void *);
} cl;

/* 0 if the device does not say. */
static uint64_t number_of(void *device, unsigned what) {
    union { uint64_t wide; uint32_t narrow; } value = {0};
    size_t size = 0;
    return cl.clGetDeviceInfo(device, what, sizeof value, &value, &size) ? 0 : size == 4 ? value.narrow : value.wide;
}

static void describe(executor *device, void *handle) {
    size_t widest[16] = {0};
    uint64_t type = number_of(handle, DEVICE_TYPE);
    if (cl.clGetDeviceInfo(device->handle = handle, DEVICE_NAME, sizeof device->name, device->name, NULL))
        strcpy(device->name, "device");
    device->is_gpu = (type & (TYPE_CPU | TYPE_GPU)) != TYPE_CPU;
    device->units = number_of(handle, COMPUTE_UNITS);
    device->memory = number_of(handle, GLOBAL_MEMORY) / 8 * 7, device->largest_buffer = number_of(handle, MAX_ALLOCATION);
    device->shares_memory = number_of(handle, UNIFIED_MEMORY) != 0, device->has_doubles = number_of(handle, DOUBLE_CONFIG) != 0;
    device->rounds_floats = (number_of(handle, SINGLE_CONFIG) & ROUNDED_DIVIDE) != 0;
    /* A GPU's unit has some eight times the lanes of a core. */
    device->power = (double)device->units * MOST(number_of(handle, CLOCK), 1) * (device->is_gpu ? 8 : 1);
    /* It is given in bits. No more than a page, so that the bytes before an array exist. */
    device->host_alignment = LEAST(MOST(number_of(handle, BASE_ALIGNMENT) / 8, ALIGNMENT), 4096);
    cl.clGetDeviceInfo(handle, ITEM_SIZES, sizeof widest, widest, NULL);
    for (int axis = 0; axis < 3; axis++)
        device->widest_group[axis] = MOST(widest[axis], 1);
}

static int find_devices(executor *devices) {
    void *library = dlopen(setting("LOOPRIPPER_LIBRARY", "libOpenCL.so.1"), RTLD_NOW), *platforms[MOST_DEVICES], *handles[MOST_DEVICES];
    unsigned platform_count = 0, count = 0, own_count;
    FIND(library, cl, clGetPlatformIDs), FIND(library, cl, clGetDeviceIDs), FIND(library, cl, clGetDeviceInfo);
    FIND(library, cl, clCreateContext), FIND(library, cl, clCreateCommandQueue), FIND(library, cl, clCreateProgramWithSource);
    FIND(library, cl, clCreateProgramWithBinary), FIND(library, cl, clBuildProgram), FIND(library, cl, clGetProgramInfo);
    FIND(library, cl, clReleaseProgram), FIND(library, cl, clCreateKernel), FIND(library, cl, clGetKernelWorkGroupInfo);
    FIND(library, cl, clCreateBuffer), FIND(library, cl, clReleaseMemObject), FIND(library, cl, clEnqueueWriteBuffer);
    FIND(library, cl, clEnqueueReadBuffer), FIND(library, cl, clEnqueueMapBuffer), FIND(library, cl, clEnqueueUnmapMemObject);
    FIND(library, cl, clSetKernelArg), FIND(library, cl, clEnqueueNDRangeKernel), FIND(library, cl, clFinish);
    FIND(library, cl, clGetProgramBuildInfo), FIND(library, cl, clEnqueueCopyBuffer), FIND(library, cl, clFlush);
    FIND(library, cl, clGetEventInfo), FIND(library, cl, clReleaseEvent);
    if (!library)
        return note("there is no OpenCL library");
    /* Otherwise PoCL makes the whole program ignore a division by zero. */
    setenv("POCL_SIGFPE_HANDLER", "0", 0);
    /* Otherwise Intel's CPU driver reorders a floating-point sum in an inner loop. */
    setenv(INTEL_VECTORIZER, "False", 0);
    if (cl.clGetPlatformIDs(MOST_DEVICES, platforms, &platform_count))
        platform_count = 0;
    for (unsigned at = 0; at < LEAST(platform_count, MOST_DEVICES) && count < MOST_DEVICES; at++)
        if (!cl.clGetDeviceIDs(platforms[at], 0xFFFFFFFF, MOST_DEVICES - count, handles + count, &own_count))
            count = LEAST(count + own_count, MOST_DEVICES);
    for (unsigned at = 0; at < count; at++)
        describe(&devices[at], handles[at]);
    return count ? (int)count : note("there is no OpenCL device");
}

static int open_lane(lane *own) {
    executor *device = own->on;
    int status = 0;
    if (number_of(device->handle, ADDRESS_BITS) != 64)
        return !note("%s has no 64-bit addresses", device->name);
    if (!device->context)
        device->context = cl.clCreateContext(NULL, 1, &device->handle, NULL, NULL, &status);
    if (!status)
        own->queue = cl.clCreateCommandQueue(device->context, device->handle, 0, &status);
    return status;
}

static char *log_of(void *program, const executor *device) {
    size_t size;
    if (!program || cl.clGetProgramBuildInfo(program, device->handle, BUILD_LOG, 0, NULL, &size))
        return NULL;
    char *log = allocate(size + 1, 1);
    cl.clGetProgramBuildInfo(program, device->handle, BUILD_LOG, size, log, NULL);
    return log;
}

static void *build(lane *own, const lr_kernel *kernel, int is_alone) {
    executor *device = own->on;
    char path[PATH_MAX], driver[200] = "", options[100], *binary;
    sprintf(options, "-w%s%s%s", device->is_gpu ? " -DLR_GPU" : "", is_alone ? " -DLR_ALONE" : "",
            device->rounds_floats ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    if (cl.clGetDeviceInfo(device->handle, DRIVER_VERSION, sizeof driver, driver, NULL))
        *driver = 0;
    const char *texts[] = {opencl_prelude, kernel->source, options, device->name, driver, setting(INTEL_VECTORIZER, "")};
    int is_cached = cache_path(path, sizeof path, texts, 6), lock = is_cached ? cache_lock(path) : -1, status = -1;
    size_t size;
    void *program = NULL;
    if (is_cached && (binary = cache_read(path, &size))) {
        program = cl.clCreateProgramWithBinary(device->context, 1, &device->handle, &size, &binary, NULL, &status);
        status = status ? status : cl.clBuildProgram(program, 1, &device->handle, options, NULL, NULL);
        free(binary);
    }
    if (status) {
        if (program)
            cl.clReleaseProgram(program);
        program = cl.clCreateProgramWithSource(device->context, 2, texts, NULL, &status);
        status = status ? status : cl.clBuildProgram(program, 1, &device->handle, options, NULL, NULL);
        if (!status && is_cached && !cl.clGetProgramInfo(program, BINARY_SIZES, sizeof size, &size, NULL) && size) {
            binary = allocate(size, 1);
            if (!cl.clGetProgramInfo(program, BINARIES, sizeof binary, &binary, NULL))
                cache_write(path, binary, size);
            free(binary);
        }
    }
    void *built = status ? NULL : cl.clCreateKernel(program, kernel->name, &status);
    if (lock >= 0)
        close(lock);
    if (status)
        note_build(device, status, log_of(program, device));
    return status ? NULL : built;
}

static size_t most_members(lane *own, void *built) {
    size_t most = 1;
    return cl.clGetKernelWorkGroupInfo(built, own->on->handle, KERNEL_GROUP, sizeof most, &most, NULL) ? 1 : most;
}

/* A driver may allocate a buffer only at its first use, so any call before the kernel runs can say this. */
static int is_shortage(int status) { return status == NO_DEVICE_MEMORY || status == NO_RESOURCES || status == NO_MEMORY || status == BAD_SIZE; }

/* OpenCL does not tell. */
static size_t free_memory(lane *own) { return own->on->most_memory; }

/* With `in_place`, the buffer is that memory itself. */
static int create_buffer(lane *own, buffer *made, void *in_place) {
    int status;
    made->handle = cl.clCreateBuffer(own->on->context, READ_WRITE | (in_place ? USE_HOST_POINTER : 0), made->bytes, in_place, &status);
    return status;
}

static void release_buffer(lane *own, void *handle) { (void)own, cl.clReleaseMemObject(handle); }

/* Drivers pin the memory of such a buffer. Null if there is none. */
static char *pin(lane *own, buffer *made) {
    int status;
    made->handle = cl.clCreateBuffer(own->on->context, READ_WRITE | ALLOCATE_HOST_POINTER, made->bytes, NULL, &status);
    if (status)
        return made->handle = NULL;
    char *memory = cl.clEnqueueMapBuffer(own->queue, made->handle, 1, MAP_READ | MAP_WRITE, 0, made->bytes, 0, NULL, NULL, &status);
    if (status)
        release_buffer(own, made->handle), made->handle = memory = NULL;
    return memory;
}

static void unpin(lane *own, void *handle, char *memory) {
    cl.clEnqueueUnmapMemObject(own->queue, handle, memory, 0, NULL, NULL);
    release_buffer(own, handle);
}

/* A queue finishes well though a command in it has failed. Only that command's event tells. */
static int wait_for(lane *own) {
    int status = cl.clFinish(own->queue);
    while (own->event_count) {
        void *event = own->events[--own->event_count];
        int state = 0;
        if (event && !cl.clGetEventInfo(event, EXECUTION_STATUS, sizeof state, &state, NULL) && state < 0)
            status = state;
        if (event)
            cl.clReleaseEvent(event);
    }
    return status;
}

static void *next_event(lane *own) {
    own->events[own->event_count] = NULL;
    return &own->events[own->event_count++];
}

/* This and the next four only start their work. */
static int push(lane *own, void *handle, size_t offset, size_t bytes, const void *from) {
    int status = cl.clEnqueueWriteBuffer(own->queue, handle, 0, offset, bytes, from, 0, NULL, next_event(own));
    return status ? status : cl.clFlush(own->queue);
}

static int pull(lane *own, void *handle, size_t offset, size_t bytes, void *to) {
    return cl.clEnqueueReadBuffer(own->queue, handle, 0, offset, bytes, to, 0, NULL, next_event(own));
}

static int copy_within(lane *own, void *to, size_t to_offset, void *from, size_t from_offset, size_t bytes) {
    return cl.clEnqueueCopyBuffer(own->queue, from, to, from_offset, to_offset, bytes, 0, NULL, next_event(own));
}

/* Makes a kernel's writes to the host's own memory visible. */
static int publish(lane *own, void *handle, size_t offset, size_t bytes) {
    int status;
    void *mapped = cl.clEnqueueMapBuffer(own->queue, handle, 0, MAP_READ, offset, bytes, 0, NULL, NULL, &status);
    return status ? status : cl.clEnqueueUnmapMemObject(own->queue, handle, mapped, 0, NULL, NULL);
}

/* If this fails, the kernel has not started. */
static int start_kernel(lane *own, void *built, const launch *job, grid *cut, void **handles) {
    int status = cl.clSetKernelArg(built, 0, job->kernel->values_bytes, job->values);
    status = status ? status : cl.clSetKernelArg(built, 1, sizeof cut->range, &cut->range);
    for (int at = 0; at <= job->kernel->arrays && !status; at++)
        status = cl.clSetKernelArg(built, 2 + at, sizeof *handles, &handles[at]);
    return status ? status : cl.clEnqueueNDRangeKernel(own->queue, built, 3, NULL, cut->items, cut->group, 0, NULL, next_event(own));
}
