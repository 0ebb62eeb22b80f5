/* Lists devices by the offload runtime's numbers, without any driver's headers. Usage: devices opencl|cuda
 * A line has, between tabs: number, cpu or gpu, megabytes, 1 if it has doubles, name, driver.
 * If there is none, standard error says why. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { MOST = 16 };

static int none(const char *why)
{
    fprintf(stderr, "%s\n", why);
    return 0;
}

static int list_opencl(void)
{
    enum { CPU = 2, GPU = 4, TYPE = 0x1000, MEMORY = 0x101F, NAME = 0x102B, DRIVER = 0x102D, DOUBLES = 0x1032, PLATFORM_NAME = 0x902 };
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW), *platforms[MOST], *devices[MOST];
    if (!library)
        return none("there is no libOpenCL.so.1");
    int (*get_platforms)(unsigned, void **, unsigned *) = dlsym(library, "clGetPlatformIDs");
    int (*get_devices)(void *, uint64_t, unsigned, void **, unsigned *) = dlsym(library, "clGetDeviceIDs");
    int (*about_platform)(void *, unsigned, size_t, void *, size_t *) = dlsym(library, "clGetPlatformInfo");
    int (*about)(void *, unsigned, size_t, void *, size_t *) = dlsym(library, "clGetDeviceInfo");
    unsigned platform_count, count, number = 0;
    if (!get_platforms || !get_devices || !about_platform || !about || get_platforms(MOST, platforms, &platform_count))
        return none("there is no driver");

    for (unsigned at = 0; at < platform_count && at < MOST; at++) {
        if (get_devices(platforms[at], 0xFFFFFFFF, MOST, devices, &count))
            continue;
        for (unsigned own = 0; own < count && number < MOST; own++) {
            char name[200] = "device", platform[200] = "", driver[200] = "";
            uint64_t type = 0, memory = 0, doubles = 0;
            about_platform(platforms[at], PLATFORM_NAME, sizeof platform, platform, NULL);
            about(devices[own], NAME, sizeof name, name, NULL);
            about(devices[own], DRIVER, sizeof driver, driver, NULL);
            about(devices[own], TYPE, sizeof type, &type, NULL);
            about(devices[own], MEMORY, sizeof memory, &memory, NULL);
            about(devices[own], DOUBLES, sizeof doubles, &doubles, NULL);
            printf("%u\t%s\t%lu\t%d\t%s\t%s %s\n", number++, (type & (CPU | GPU)) == CPU ? "cpu" : "gpu",
                   (unsigned long)(memory >> 20), doubles != 0, name, platform, driver);
        }
    }
    return number ? 0 : none("there is no device");
}

static int list_cuda(void)
{
    const char *names[] = {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"};
    void *library = dlopen("libcuda.so.1", RTLD_NOW), *compiler = NULL;
    if (!library)
        return none("there is no driver");
    for (size_t at = 0; at < sizeof names / sizeof *names && !compiler; at++)
        compiler = dlopen(names[at], RTLD_NOW);
    if (!compiler)
        return none("there is a driver, but no libnvrtc; add its folder to LD_LIBRARY_PATH");
    int (*start)(unsigned) = dlsym(library, "cuInit");
    int (*get_count)(int *) = dlsym(library, "cuDeviceGetCount");
    int (*get_device)(int *, int) = dlsym(library, "cuDeviceGet");
    int (*get_name)(char *, int, int) = dlsym(library, "cuDeviceGetName");
    int (*get_memory)(size_t *, int) = dlsym(library, "cuDeviceTotalMem_v2");
    int (*get_version)(int *) = dlsym(library, "cuDriverGetVersion");
    int (*get_compiler_version)(int *, int *) = dlsym(compiler, "nvrtcVersion");
    int count, version = 0, major = 0, minor = 0;
    if (!start || !get_count || !get_device || !get_name || !get_memory || start(0) || get_count(&count) || !count)
        return none("there is no device");
    if (get_version && get_compiler_version)
        get_version(&version), get_compiler_version(&major, &minor);

    for (int number = 0, device; number < count && number < MOST; number++) {
        char name[200] = "device";
        size_t memory = 0;
        if (!get_device(&device, number))
            get_name(name, sizeof name, device), get_memory(&memory, device);
        printf("%d\tgpu\t%zu\t1\t%s\tCUDA %d.%d, NVRTC %d.%d\n", number, memory >> 20, name, version / 1000, version % 1000 / 10, major, minor);
    }
    return 0;
}

int main(int argc, char **argv)
{
    return argc > 1 && !strcmp(argv[1], "cuda") ? list_cuda() : list_opencl();
}
