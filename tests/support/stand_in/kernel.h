/* What lets g++ build a CUDA kernel for the stand-in driver, which runs one thread at a time. */
struct stand_in_place { unsigned x, y, z; };
extern "C" {
extern stand_in_place threadIdx, blockIdx, blockDim, gridDim;
void __syncthreads();
}
#define __global__
#define __device__
#define __shared__ static
#define __CUDA_ARCH__ 800

#define ONE(name) inline double name(double x) { return __builtin_##name(x); } inline float name##f(float x) { return __builtin_##name##f(x); }
#define TWO(name) inline double name(double x, double y) { return __builtin_##name(x, y); }
ONE(sqrt) ONE(fabs) ONE(floor) TWO(pow) TWO(fmax) TWO(fmin)
template <class T> T abs(T x) { return x < 0 ? -x : x; }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
template <class T> T atomicAdd(T *to, T value) { return (*to += value) - value; }
inline int atomicMin(int *to, int value) { return *to = value < *to ? value : *to; }
inline int atomicMax(int *to, int value) { return *to = value > *to ? value : *to; }

template <unsigned long... at> struct stand_in_numbers {};
template <class... Types, unsigned long... at> void stand_in_call(void (*kernel)(Types...), void **arguments, stand_in_numbers<at...>) {
    kernel(*(Types *)arguments[at]...);
}
template <class... Types> void stand_in_call(void (*kernel)(Types...), void **arguments, unsigned long *sizes) {
    if (sizes)
        ((*sizes++ = sizeof(Types)), ...);
    else
        stand_in_call(kernel, arguments, stand_in_numbers<__integer_pack(sizeof...(Types))...>());
}
/* With `sizes`, it only tells those of the parameters. */
#define STAND_IN_ENTRY(kernel) extern "C" void stand_in_entry(void **arguments, unsigned long *sizes) { stand_in_call(kernel, arguments, sizes); }
