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
#define LR_NAN() as_float(0x7fc00000)
#define LR_INFINITE(type) lr_infinite_##type
LR_FUNCTION int lr_infinite_float(float x) { return (x == INFINITY) - (x == -INFINITY); }
#ifdef cl_khr_fp64
LR_FUNCTION int lr_infinite_double(double x) { return (x == INFINITY) - (x == -INFINITY); }
#endif
#define LR_ITEM(axis) (long)get_global_id(axis)
#define LR_ITEMS(axis) (long)get_global_size(axis)
#define LR_SLOT (long)(get_group_id(0) + get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2)))
#define LR_LOWER atomic_min
#define LR_RAISE atomic_max
#ifdef LR_GPU
#define LR_SEAT (int)(get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2)))
#define LR_SEATS (int)(get_local_size(0) * get_local_size(1) * get_local_size(2))
#define LR_REPLICA(window) (LR_SLOT & ((window)->replicas - 1))
#define LR_ADD(kind, to, value) lr_add_##kind(to, value)
#define lr_add_int atomic_add
LR_FUNCTION void lr_add_float(__global float *to, float value) {
    for (uint old = 0, seen; (seen = atomic_cmpxchg((__global uint *)to, old, as_uint(as_float(old) + value))) != old;)
        old = seen;
}
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define LR_ADDS_LONGS
#define lr_add_long atom_add
#ifdef cl_khr_fp64
#define LR_ADDS_DOUBLES
LR_FUNCTION void lr_add_double(__global double *to, double value) {
    for (ulong old = 0, seen; (seen = atom_cmpxchg((__global ulong *)to, old, as_ulong(as_double(old) + value))) != old;)
        old = seen;
}
#endif
#endif
#define LR_LOCAL __local
#define LR_MEMBER (int)get_local_id(0)
#define LR_MEMBERS (int)get_local_size(0)
#define LR_BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#else
/* Each work-item has a replica to itself. */
#define LR_REPLICA(window) LR_SLOT
#define LR_ADD(kind, to, value) *(to) += value
#define LR_ADDS_LONGS
#ifdef cl_khr_fp64
#define LR_ADDS_DOUBLES
#endif
#define LR_LOCAL
#define LR_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#define LR_ONE_BY_ONE _Pragma("clang loop vectorize(disable)")
#endif
