extern "C" {
#include "backend.h"
}

#include "../kernels/bitonic.cl"
#include "../kernels/blur.cl"
#include "../kernels/collatz.cl"
#include "../kernels/empty.cl"
#include "../kernels/gather.cl"
#include "../kernels/grey.cl"
#include "../kernels/hash.cl"
#include "../kernels/histogram.cl"
#include "../kernels/mandelbrot.cl"
#include "../kernels/matmul.cl"
#include "../kernels/nbody.cl"
#include "../kernels/orbit.cl"
#include "../kernels/reduction.cl"
#include "../kernels/saxpy.cl"
#include "../kernels/scale4.cl"
#include "../kernels/scan.cl"
#include "../kernels/search.cl"
#include "../kernels/sgemm.cl"
#include "../kernels/spmv.cl"
#include "../kernels/stencil.cl"
#include "../kernels/tally.cl"
#include "../kernels/transpose.cl"
#include "../kernels/vadd.cl"
#include "../kernels/waves.cl"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define ENTRY(name) {#name, reinterpret_cast<const void *>(name)}

static const struct {
    const char *name;
    const void *function;
} kernels[] = {
    ENTRY(bitonic), ENTRY(blur),      ENTRY(collatz),   ENTRY(empty),      ENTRY(gather),
    ENTRY(grey),    ENTRY(hash),      ENTRY(histogram), ENTRY(mandelbrot), ENTRY(matmul),
    ENTRY(nbody),   ENTRY(orbit),     ENTRY(reduction), ENTRY(saxpy),      ENTRY(scale4),
    ENTRY(scan),    ENTRY(search),    ENTRY(sgemm),     ENTRY(spmv),       ENTRY(stencil),
    ENTRY(tally),   ENTRY(transpose), ENTRY(vadd),      ENTRY(waves),
};

static const void *function;
static const Case *bound;
static void *arguments[MOST_BUFFERS + 1];

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}

void backend_open(const Case *test)
{
    for (const auto &kernel : kernels) {
        if (strcmp(kernel.name, test->name) == 0) {
            function = kernel.function;
            return;
        }
    }
    exit(EXIT_NO_SUCH_KERNEL);
}

void *backend_allocate(size_t size)
{
    void *buffer;
    check(cudaMalloc(&buffer, size));
    return buffer;
}

void backend_write(void *buffer, const void *bytes, size_t size)
{
    check(cudaMemcpy(buffer, bytes, size, cudaMemcpyHostToDevice));
    backend_wait();
}

void backend_read(void *buffer, void *bytes, size_t size)
{
    check(cudaMemcpy(bytes, buffer, size, cudaMemcpyDeviceToHost));
}

void backend_bind(const Case *test, void **buffers, int buffer_count)
{
    bound = test;
    for (int i = 0; i < buffer_count; i++) {
        arguments[i] = &buffers[i];
    }
    arguments[buffer_count] = const_cast<int *>(&test->n);
}

void backend_launch()
{
    check(cudaLaunchKernel(function, dim3(bound->grid[0], bound->grid[1]),
                           dim3(bound->block[0], bound->block[1]), arguments, 0, nullptr));
}

void backend_wait()
{
    check(cudaDeviceSynchronize());
}
