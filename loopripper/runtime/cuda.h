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
#define LR_ITEM(axis) ((axis) == 0 ? (long)blockIdx.x * blockDim.x + threadIdx.x : (axis) == 1 ? (long)blockIdx.y : (long)blockIdx.z)
#define LR_MEMBER (int)threadIdx.x
#define LR_MEMBERS (int)blockDim.x
#define LR_BARRIER __syncthreads()
