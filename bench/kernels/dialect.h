/*
 * Lets one source be a CUDA kernel, an OpenCL kernel and the body of a C loop. Each gets its own
 * usual spelling, and OpenCL is told the block's shape so that it too can specialise on it.
 */
#pragma once

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
/* With int, Intel's compiler misses contiguous accesses and is up to 15 times slower. */
typedef long Index;
#define KERNEL(name, width, height, ...) \
    kernel __attribute__((reqd_work_group_size(width, height, 1))) void name(__VA_ARGS__)
#define IN(type) global const type *restrict
#define OUT(type) global type *restrict
#define SHARED local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD_X ((Index)get_local_id(0))
#define THREAD_Y ((Index)get_local_id(1))
#define BLOCK_X ((Index)get_group_id(0))
#define BLOCK_Y ((Index)get_group_id(1))
#define GLOBAL_X ((Index)get_global_id(0))
#define GLOBAL_Y ((Index)get_global_id(1))
#define GRID_WIDTH ((Index)get_global_size(0))

#elif defined(__CUDACC__)

typedef unsigned char uchar;
typedef unsigned uint;
typedef int Index;
#define KERNEL(name, width, height, ...) extern "C" __global__ void name(__VA_ARGS__)
#define IN(type) const type *__restrict__
#define OUT(type) type *__restrict__
#define SHARED __shared__
#define BARRIER() __syncthreads()
#define THREAD_X ((int)threadIdx.x)
#define THREAD_Y ((int)threadIdx.y)
#define BLOCK_X ((int)blockIdx.x)
#define BLOCK_Y ((int)blockIdx.y)
#define GLOBAL_X ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define GLOBAL_Y ((int)(blockIdx.y * blockDim.y + threadIdx.y))
#define GRID_WIDTH ((int)(gridDim.x * blockDim.x))
#define atomic_add atomicAdd

#else /* C has no barriers, so it takes only the kernels without them. */

#include <tgmath.h>

typedef unsigned char uchar;
typedef unsigned uint;
typedef int Index;
typedef struct {
    float x, y, z, w;
} float4;
typedef struct {
    int x, y, grid_width;
} Thread;
#define KERNEL(name, width, height, ...) \
    static inline void name(Thread thread __attribute__((unused)), __VA_ARGS__)
#define IN(type) const type *restrict
#define OUT(type) type *restrict // NOLINT(bugprone-macro-parentheses): it is a type
#define GLOBAL_X thread.x
#define GLOBAL_Y thread.y
#define GRID_WIDTH thread.grid_width

#endif
