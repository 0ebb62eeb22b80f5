/* What nvcc declares by itself, so that clang can compile a kernel with no CUDA toolkit. */
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
__device__ double pow(double, double), sqrt(double), fabs(double), fmax(double, double);
__device__ float sqrtf(float), fabsf(float);
__device__ int abs(int);
__device__ float __int_as_float(int);
__device__ double floor(double);
__device__ int atomicMin(int *, int), atomicMax(int *, int);
template <class T> __device__ T atomicAdd(T *, T);
__device__ unsigned long long atomicCAS(unsigned long long *, unsigned long long, unsigned long long);
__device__ long long __double_as_longlong(double);
__device__ double __longlong_as_double(long long);
