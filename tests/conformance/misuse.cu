// The errors that common mistakes with the runtime API give. None of them is sticky.
#include <stdint.h>

#include "support/check.h"

// A call's result, and what cudaGetLastError says after it if that is something else.
static void show(const char *call, cudaError_t result)
{
    cudaError_t last = cudaGetLastError();
    printf("%s: %s%s%s\n", call, cudaGetErrorName(result), last == result ? "" : ", last error ",
           last == result ? "" : cudaGetErrorName(last));
}

#define SHOW(...) show(#__VA_ARGS__, __VA_ARGS__)
#define LAUNCH(...) show(#__VA_ARGS__, (__VA_ARGS__, cudaPeekAtLastError()))
#define VALUE(...) printf("%s: %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

__device__ int symbol[4];
static char host[1024], *device, *pinned, *unified;
static void *pointer;
static size_t size;
static int number;

__global__ void empty()
{
}

__global__ void __launch_bounds__(64) bounded()
{
}

__global__ void with_shared(int index)
{
    __shared__ volatile int tile[256];
    tile[index] = 1;
}

__global__ void wait_for(volatile char *flag)
{
    for (long long start = clock64(); !*flag && clock64() - start < 20000000000;) {
    }
}

static void launches()
{
    LAUNCH(empty<<<0, 1>>>());
    LAUNCH(empty<<<1, 0>>>());
    LAUNCH(empty<<<1, 1024>>>());
    LAUNCH(empty<<<1, 1025>>>());
    LAUNCH(empty<<<1, dim3(32, 32, 2)>>>());
    LAUNCH(empty<<<1, dim3(1, 1, 65)>>>());
    LAUNCH(empty<<<dim3(1, 65536), 1>>>());
    LAUNCH(empty<<<dim3(1, 1, 65536), 1>>>());
    LAUNCH(empty<<<0x80000000u, 1>>>());
    LAUNCH(bounded<<<1, 64>>>());
    LAUNCH(bounded<<<1, 65>>>());
    LAUNCH(empty<<<1, 1, 49152>>>());
    LAUNCH(empty<<<1, 1, 49153>>>());
    LAUNCH(with_shared<<<1, 1, 48128>>>(0));
    LAUNCH(with_shared<<<1, 1, 48129>>>(0));
    const cudaFuncAttribute dynamic_shared = cudaFuncAttributeMaxDynamicSharedMemorySize;
    SHOW(cudaFuncSetAttribute(empty, dynamic_shared, 232449));
    SHOW(cudaFuncSetAttribute(with_shared, dynamic_shared, 232448));
    SHOW(cudaFuncSetAttribute(empty, dynamic_shared, 232448));
    LAUNCH(empty<<<1, 1, 232448>>>());
    SHOW(cudaFuncSetAttribute(empty, dynamic_shared, 100));
    LAUNCH(empty<<<1, 1, 101>>>());
    SHOW(cudaFuncSetAttribute(empty, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    SHOW(cudaLaunchKernel((void *)nullptr, 1, 1, nullptr, 0, 0));
    SHOW(cudaLaunchKernel((void *)launches, 1, 1, nullptr, 0, 0));
    SHOW(cudaLaunchKernel((void *)empty, 1, 2000, nullptr, 0, 0));
    SHOW((empty<<<0, 1>>>(), cudaDeviceSynchronize()));
    cudaFuncAttributes attributes;
    SHOW(cudaFuncGetAttributes(&attributes, (void *)launches));
    CUDA(cudaFuncGetAttributes(&attributes, with_shared));
    VALUE(attributes.sharedSizeBytes);
    VALUE(attributes.maxDynamicSharedSizeBytes);
    VALUE(attributes.preferredShmemCarveout);
    VALUE(attributes.ptxVersion);
    VALUE(attributes.binaryVersion);
    VALUE((cudaFuncGetAttributes(&attributes, bounded), attributes.maxThreadsPerBlock));
}

static void devices()
{
    cudaDeviceProp properties;
    SHOW(cudaSetDevice(-1));
    SHOW(cudaSetDevice(99));
    SHOW(cudaGetDevice(nullptr));
    SHOW(cudaGetDeviceCount(nullptr));
    SHOW(cudaGetDeviceProperties(&properties, 99));
    SHOW(cudaGetDeviceProperties(nullptr, 0));
    SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 99));
    SHOW(cudaDeviceGetAttribute(&number, (cudaDeviceAttr)9999, 0));
    SHOW(cudaDeviceGetLimit(&size, (cudaLimit)99));
    SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 30));
    VALUE((cudaDeviceSetLimit(cudaLimitStackSize, 1500),
           cudaDeviceGetLimit(&size, cudaLimitStackSize), size));
    SHOW(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    SHOW(cudaSetDeviceFlags(0xffff));
    SHOW(cudaDeviceEnablePeerAccess(0, 0));
}

static void allocations()
{
    SHOW(cudaMalloc(&pointer, 0));
    VALUE(pointer);
    SHOW(cudaMalloc(nullptr, 4));
    SHOW(cudaMalloc(&pointer, 1ull << 40));
    SHOW(cudaMalloc(&pointer, SIZE_MAX));
    SHOW(cudaMallocHost(&pointer, 0));
    SHOW(cudaMallocManaged(&pointer, 0));
    SHOW(cudaMallocManaged(&pointer, 4, 0));
    SHOW(cudaHostAlloc(&pointer, 4, 0xff));
    VALUE((cudaMallocPitch(&pointer, &size, 100, 3), size));
    SHOW(cudaFree(nullptr));
    SHOW(cudaFree(host));
    SHOW(cudaFree(pinned));
    SHOW(cudaFree(device + 256));
    SHOW((cudaFree(pointer), cudaFree(pointer)));
    SHOW(cudaFreeHost(nullptr));
    SHOW(cudaFreeHost(host));
    SHOW(cudaFreeHost(device));
    SHOW(cudaHostGetDevicePointer(&pointer, host, 0));
    SHOW(cudaHostUnregister(host));
    SHOW(cudaHostRegister(pinned, 1024, 0));
    SHOW((cudaHostRegister(host, 1024, 0), cudaHostRegister(host, 1024, 0)));
    CUDA(cudaHostUnregister(host));
    cudaPointerAttributes about;
    SHOW(cudaPointerGetAttributes(&about, nullptr));
    SHOW(cudaPointerGetAttributes(&about, host));
    VALUE(about.type);
    VALUE(about.device);
    VALUE(about.hostPointer == host);
    VALUE(about.devicePointer != nullptr);
}

static void copies()
{
    SHOW(cudaMemcpy(device, host, 1025, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, device + 512, 513, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, nullptr, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(nullptr, device, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, host, 4, (cudaMemcpyKind)9));
    SHOW(cudaMemcpy(device, host, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(host, device, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, host, 4, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(device, host, 4, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(device, device + 8, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, device + 8, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(host, host + 8, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, host + 8, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, pinned, 4, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(device, pinned, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(pinned, device, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(unified, host, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy2D(device, 4, host, 8, 8, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(device, 0, 1025));
    SHOW(cudaMemset(host, 0, 4));
    SHOW(cudaMemset(pinned, 0, 4));
    SHOW(cudaMemset(nullptr, 0, 4));
    SHOW(cudaMemset(nullptr, 0, 0));
    SHOW(cudaMemcpyToSymbol(symbol, host, 17));
    SHOW(cudaMemcpyToSymbol(symbol, host, 4, 16));
    SHOW(cudaMemcpyToSymbol(symbol, host, 4, 0, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpyToSymbol("symbol", host, 4));
    SHOW(cudaMemcpyFromSymbol(host, number, 4));
    SHOW(cudaGetSymbolAddress(&pointer, number));
    SHOW(cudaGetSymbolSize(&size, number));
    SHOW((cudaGetSymbolAddress(&pointer, symbol), cudaFree(pointer)));
}

static void streams_and_events()
{
    cudaStream_t stream;
    cudaEvent_t done, unrecorded, untimed, pending;
    float time;
    SHOW(cudaStreamCreate(nullptr));
    SHOW(cudaStreamCreateWithFlags(&stream, 0xff));
    SHOW(cudaStreamDestroy(0));
    SHOW(cudaStreamDestroy(cudaStreamPerThread));
    SHOW(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -99));
    VALUE((cudaStreamGetPriority(stream, &number), number));
    SHOW(cudaEventCreateWithFlags(&done, 0xff));
    SHOW(cudaEventCreateWithFlags(&done, cudaEventInterprocess));
    SHOW(cudaEventRecord(nullptr));
    SHOW(cudaEventQuery(nullptr));
    SHOW(cudaEventDestroy(nullptr));
    SHOW(cudaStreamWaitEvent(stream, nullptr));
    CUDA(cudaEventCreate(&done));
    CUDA(cudaEventCreate(&unrecorded));
    CUDA(cudaEventCreate(&pending));
    CUDA(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    CUDA(cudaEventRecord(done));
    CUDA(cudaEventRecord(untimed));
    FINISH();
    SHOW(cudaEventQuery(unrecorded));
    SHOW(cudaEventSynchronize(unrecorded));
    SHOW(cudaStreamWaitEvent(stream, unrecorded));
    SHOW(cudaStreamWaitEvent(stream, done, 0xff));
    SHOW(cudaEventElapsedTime(&time, done, unrecorded));
    SHOW(cudaEventElapsedTime(&time, done, untimed));
    SHOW(cudaEventElapsedTime(nullptr, done, done));
    *pinned = 0;
    wait_for<<<1, 1, 0, stream>>>(pinned);
    CUDA(cudaEventRecord(pending, stream));
    SHOW(cudaStreamQuery(stream));
    SHOW(cudaEventQuery(pending));
    SHOW(cudaEventElapsedTime(&time, done, pending));
    SHOW(cudaStreamDestroy(stream));
    *(volatile char *)pinned = 1;
    FINISH();
}

int main()
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    CUDA(cudaMalloc(&device, 1024));
    CUDA(cudaMallocHost(&pinned, 1024));
    CUDA(cudaMallocManaged(&unified, 1024));
    launches();
    devices();
    allocations();
    streams_and_events();
    copies();
    FINISH();
}
