/* NVRTC builds CUDA kernels. A machine may have several versions, and each suits only some drivers and devices. */

enum { MOST_COMPILERS = 12, MOST_ARCHITECTURES = 200 };

typedef struct {
    int (*nvrtcVersion)(int *, int *);
    int (*nvrtcGetNumSupportedArchs)(int *);
    int (*nvrtcGetSupportedArchs)(int *);
    int (*nvrtcCreateProgram)(void **, const char *, const char *, int, const char **, const char **);
    int (*nvrtcCompileProgram)(void *, int, const char **);
    int (*nvrtcGetCUBINSize)(void *, size_t *);
    int (*nvrtcGetCUBIN)(void *, char *);
    int (*nvrtcGetPTXSize)(void *, size_t *);
    int (*nvrtcGetPTX)(void *, char *);
    int (*nvrtcGetProgramLogSize)(void *, size_t *);
    int (*nvrtcGetProgramLog)(void *, char *);
    int (*nvrtcDestroyProgram)(void **);
    /* As the driver counts: 12040 for 12.4. */
    int version;
} compiler;

static compiler compilers[MOST_COMPILERS];
static int compiler_count, driver_version;

static void load_compiler(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    compiler it;
    int major, minor;
    FIND(library, it, nvrtcVersion), FIND(library, it, nvrtcGetNumSupportedArchs), FIND(library, it, nvrtcGetSupportedArchs);
    FIND(library, it, nvrtcCreateProgram), FIND(library, it, nvrtcCompileProgram), FIND(library, it, nvrtcDestroyProgram);
    FIND(library, it, nvrtcGetCUBINSize), FIND(library, it, nvrtcGetCUBIN), FIND(library, it, nvrtcGetPTXSize), FIND(library, it, nvrtcGetPTX);
    FIND(library, it, nvrtcGetProgramLogSize), FIND(library, it, nvrtcGetProgramLog);
    if (library && !it.nvrtcVersion(&major, &minor))
        it.version = 1000 * major + 10 * minor, compilers[compiler_count++] = it;
}

/* The toolkit's own folder is often not on the loader's path. */
static int load_compilers(void) {
    static const char *const names[] = {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"};
    char path[PATH_MAX];
    for (size_t at = 0; at < sizeof names / sizeof *names; at++) {
        snprintf(path, sizeof path, "%s/lib64/%s", setting("CUDA_HOME", "/usr/local/cuda"), names[at]);
        load_compiler(names[at]), load_compiler(path);
    }
    return compiler_count;
}

/* The newest architecture that it knows, up to the device's, or 0. */
static int nearest_architecture(const compiler *it, int wanted) {
    int known[MOST_ARCHITECTURES], count, nearest = 0;
    if (it->nvrtcGetNumSupportedArchs(&count) || count > MOST_ARCHITECTURES || it->nvrtcGetSupportedArchs(known))
        return 0;
    for (int at = 0; at < count; at++)
        nearest = known[at] <= wanted ? MOST(nearest, known[at]) : nearest;
    return nearest;
}

/* A driver loads machine code from any compiler up to its own major version. PTX, which it can translate for a device
 * that the compiler does not know, must be no newer than the driver itself. */
static const compiler *choose_compiler(int architecture) {
    const compiler *best = NULL;
    long best_merit = 0;
    for (const compiler *it = compilers; it < compilers + compiler_count; it++) {
        int nearest = nearest_architecture(it, architecture);
        int is_usable = nearest == architecture ? it->version / 1000 <= driver_version / 1000 : nearest && it->version <= driver_version;
        long merit = is_usable ? nearest * 100000L + it->version : 0;
        if (merit > best_merit)
            best = it, best_merit = merit;
    }
    return best;
}

static char *log_of(const compiler *it, void *program) {
    size_t size;
    if (it->nvrtcGetProgramLogSize(program, &size))
        return NULL;
    char *log = allocate(size + 1, 1);
    it->nvrtcGetProgramLog(program, log);
    return log;
}

/* What the driver can load, or null. */
static char *compile(const executor *device, int architecture, const lr_kernel *kernel, int is_alone) {
    const compiler *it = choose_compiler(architecture);
    if (!it) {
        note("no libnvrtc here suits both %s (sm_%d) and its driver (CUDA %d.%d)", device->name, architecture, driver_version / 1000, driver_version % 1000 / 10);
        return NULL;
    }
    int nearest = nearest_architecture(it, architecture), is_native = nearest == architecture, status;
    char path[PATH_MAX], target[40], version[20], *source = allocate(sizeof cuda_prelude + strlen(kernel->source), 1);
    sprintf(target, "-arch=%s_%d", is_native ? "sm" : "compute", nearest), sprintf(version, "%d", it->version);
    const char *texts[] = {target, "--fmad=false", "-w", is_alone ? "-DLR_ALONE" : "-DLR_TOGETHER", version, strcat(strcpy(source, cuda_prelude), kernel->source)};
    int is_cached = cache_path(path, sizeof path, texts, 6);
    size_t size;
    void *program = NULL;
    char *image = is_cached ? cache_read(path, &size) : NULL;
    if (!image) {
        status = it->nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL);
        status = status ? status : it->nvrtcCompileProgram(program, 4, texts);
        status = status ? status : (is_native ? it->nvrtcGetCUBINSize : it->nvrtcGetPTXSize)(program, &size);
        status = status ? status : (is_native ? it->nvrtcGetCUBIN : it->nvrtcGetPTX)(program, image = allocate(size, 1));
        if (status)
            note_build(device, status, program ? log_of(it, program) : NULL), free(image), image = NULL;
        else if (is_cached)
            cache_write(path, image, size);
    }
    if (program)
        it->nvrtcDestroyProgram(&program);
    free(source);
    return image;
}
