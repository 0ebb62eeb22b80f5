/* The runtime of offloaded loops. Compile this file with -fopenmp, and link with -pthread -ldl.
 *
 * -DLR_CUDA uses CUDA in place of OpenCL, -DLR_MPI adds other ranks, and -DLR_CPU_SHARE='"30"' is the
 * default of LOOPRIPPER_CPU_SHARE.
 *
 * A launch is cut into chunks along one axis. A chunk's footprint is the memory that it touches, which
 * generated code finds by working out addresses alone. Workers take chunks until none is left. */
#define _GNU_SOURCE 1
#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "interface.h"
#include "preludes.h"
#include "quota.h"
#include "shared.h"

#include "cache.c"
#include "footprint.c"
#include "pack.c"
#ifdef LR_CUDA
#include "nvrtc.c"
#include "cuda.c"
#else
#include "opencl.c"
#endif
#include "buffers.c"
#include "grid.c"
#include "bins.c"
#include "host.c"
#include "blocks.c"
#include "chunk.c"
#include "schedule.c"
#include "ranks.c"
#include "report.c"
#include "start.c"
