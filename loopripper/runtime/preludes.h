/* What a device's compiler reads before each kernel. */
#ifdef LR_CUDA
static const char cuda_prelude[] ={cuda};
#else
static const char opencl_prelude[] ={opencl};
#endif
