#define LR_GPU
#define LR_KERNEL extern "C" __global__
#define LR_FUNCTION static __device__ inline
#define LR_GLOBAL
#define LR_BOOL bool
#define LR_LOCAL __shared__
#define LR_FLOAT(name) name##f
#define LR_DOUBLE(name) name
#define LR_CLASS(name) name
#define LR_ABS abs
#define LR_INFINITY() __int_as_float(0x7f800000)
#define LR_NAN() __int_as_float(0x7fc00000)
#define LR_INFINITE(type) lr_infinite
LR_FUNCTION int lr_infinite(double x) { return (x == LR_INFINITY()) - (x == -LR_INFINITY()); }
#define LR_AXIS(axis, of) (long)((axis) == 0 ? of.x : (axis) == 1 ? of.y : of.z)
#define LR_ITEM(axis) (LR_AXIS(axis, blockIdx) * LR_AXIS(axis, blockDim) + LR_AXIS(axis, threadIdx))
#define LR_ITEMS(axis) (LR_AXIS(axis, gridDim) * LR_AXIS(axis, blockDim))
#define LR_SLOT (blockIdx.x + (long)gridDim.x * (blockIdx.y + (long)gridDim.y * blockIdx.z))
#define LR_SEAT (int)(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))
#define LR_SEATS (int)(blockDim.x * blockDim.y * blockDim.z)
#define LR_LOWER atomicMin
#define LR_RAISE atomicMax
#define LR_REPLICA(window) (LR_SLOT & ((window)->replicas - 1))
#define LR_ADD(kind, to, value) lr_add_##kind(to, value)
#define LR_ADDS_LONGS
#define lr_add_int atomicAdd
#define lr_add_float atomicAdd
#define lr_add_long(to, value) atomicAdd((unsigned long long *)(to), (unsigned long long)(value))
#define LR_ADDS_DOUBLES
#if __CUDA_ARCH__ >= 600
#define lr_add_double atomicAdd
#else
LR_FUNCTION void lr_add_double(double *to, double value) {
    for (unsigned long long old = 0, seen; (seen = atomicCAS((unsigned long long *)to, old, __double_as_longlong(__longlong_as_double(old) + value))) != old;)
        old = seen;
}
#endif
#define LR_MEMBER (int)threadIdx.x
#define LR_MEMBERS (int)blockDim.x
#define LR_BARRIER __syncthreads()
