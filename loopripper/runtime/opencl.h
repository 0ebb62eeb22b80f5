#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define LR_KERNEL __kernel
#define LR_FUNCTION static inline
#define LR_GLOBAL __global
#define LR_BOOL bool
#define LR_FLOAT(name) name
#define LR_DOUBLE(name) name
#define LR_CLASS(name) name
#define LR_ABS abs
#define LR_INFINITY() INFINITY
#define LR_ITEM(axis) (long)get_global_id(axis)
#ifdef LR_GPU
#define LR_LOCAL __local
#define LR_MEMBER (int)get_local_id(0)
#define LR_MEMBERS (int)get_local_size(0)
#define LR_BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#else
#define LR_LOCAL
#define LR_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#define LR_ONE_BY_ONE _Pragma("clang loop vectorize(disable)")
#endif
