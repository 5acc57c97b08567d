// What the device says of itself: properties, attributes, limits, and the names of errors.
#include "support/check.h"

template <class T> static void print_property(const char *name, const T &value)
{
    printf("prop.%s: %lld\n", name, (long long)value);
}

template <int N> static void print_property(const char *name, const int (&values)[N])
{
    printf("prop.%s:", name);
    for (int value : values) {
        printf(" %d", value);
    }
    putchar('\n');
}

static void print_attribute(const char *name, cudaDeviceAttr attribute)
{
    int value;
    cudaError_t error = cudaDeviceGetAttribute(&value, attribute, 0);
    if (error) {
        printf("attr.%s: %s\n", name, cudaGetErrorName(error));
    } else {
        printf("attr.%s: %d\n", name, value);
    }
}

static void print_limit(const char *name, cudaLimit limit)
{
    size_t value;
    cudaError_t error = cudaDeviceGetLimit(&value, limit);
    if (error) {
        printf("limit.%s: %s\n", name, cudaGetErrorName(error));
    } else {
        printf("limit.%s: %zu\n", name, value);
    }
}

// clang-format off
#define P(name) print_property(#name, properties.name);
static void print_properties()
{
    cudaDeviceProp properties;
    CUDA(cudaGetDeviceProperties(&properties, 0));
    printf("prop.name: %s\n", properties.name);
    P(totalGlobalMem) P(sharedMemPerBlock) P(regsPerBlock) P(warpSize) P(memPitch)
    P(maxThreadsPerBlock) P(maxThreadsDim) P(maxGridSize) P(totalConstMem) P(major) P(minor)
    P(textureAlignment) P(texturePitchAlignment) P(multiProcessorCount) P(integrated)
    P(canMapHostMemory) P(maxTexture1D) P(maxTexture1DMipmap) P(maxTexture2D) P(maxTexture2DMipmap)
    P(maxTexture2DLinear) P(maxTexture2DGather) P(maxTexture3D) P(maxTexture3DAlt)
    P(maxTextureCubemap) P(maxTexture1DLayered) P(maxTexture2DLayered) P(maxTextureCubemapLayered)
    P(maxSurface1D) P(maxSurface2D) P(maxSurface3D) P(maxSurface1DLayered) P(maxSurface2DLayered)
    P(maxSurfaceCubemap) P(maxSurfaceCubemapLayered) P(surfaceAlignment) P(concurrentKernels)
    P(ECCEnabled) P(pciBusID) P(pciDeviceID) P(pciDomainID) P(tccDriver) P(asyncEngineCount)
    P(unifiedAddressing) P(memoryBusWidth) P(l2CacheSize) P(persistingL2CacheMaxSize)
    P(maxThreadsPerMultiProcessor) P(streamPrioritiesSupported) P(globalL1CacheSupported)
    P(localL1CacheSupported) P(sharedMemPerMultiprocessor) P(regsPerMultiprocessor) P(managedMemory)
    P(isMultiGpuBoard) P(multiGpuBoardGroupID) P(hostNativeAtomicSupported) P(pageableMemoryAccess)
    P(concurrentManagedAccess) P(computePreemptionSupported) P(canUseHostPointerForRegisteredMem)
    P(cooperativeLaunch) P(sharedMemPerBlockOptin) P(pageableMemoryAccessUsesHostPageTables)
    P(directManagedMemAccessFromHost) P(maxBlocksPerMultiProcessor) P(accessPolicyMaxWindowSize)
    P(reservedSharedMemPerBlock) P(hostRegisterSupported) P(sparseCudaArraySupported)
    P(hostRegisterReadOnlySupported) P(timelineSemaphoreInteropSupported) P(memoryPoolsSupported)
    P(gpuDirectRDMASupported) P(gpuDirectRDMAFlushWritesOptions) P(gpuDirectRDMAWritesOrdering)
    P(memoryPoolSupportedHandleTypes) P(deferredMappingCudaArraySupported) P(ipcEventSupported)
    P(clusterLaunch) P(unifiedFunctionPointers) P(deviceNumaConfig) P(deviceNumaId) P(mpsEnabled)
    P(hostNumaId) P(gpuPciDeviceID) P(gpuPciSubsystemID) P(hostNumaMultinodeIpcSupported)
}

#define A(name) print_attribute(#name, cudaDevAttr##name);
static void print_attributes()
{
    A(MaxThreadsPerBlock) A(MaxBlockDimX) A(MaxBlockDimY) A(MaxBlockDimZ) A(MaxGridDimX)
    A(MaxGridDimY) A(MaxGridDimZ) A(MaxSharedMemoryPerBlock) A(TotalConstantMemory) A(WarpSize)
    A(MaxPitch) A(MaxRegistersPerBlock) A(ClockRate) A(TextureAlignment) A(GpuOverlap)
    A(MultiProcessorCount) A(KernelExecTimeout) A(Integrated) A(CanMapHostMemory) A(ComputeMode)
    A(MaxTexture1DWidth) A(MaxTexture2DWidth) A(MaxTexture2DHeight) A(MaxTexture3DWidth)
    A(MaxTexture3DHeight) A(MaxTexture3DDepth) A(MaxTexture2DLayeredWidth)
    A(MaxTexture2DLayeredHeight) A(MaxTexture2DLayeredLayers) A(SurfaceAlignment)
    A(ConcurrentKernels) A(EccEnabled) A(PciBusId) A(PciDeviceId) A(TccDriver) A(MemoryClockRate)
    A(GlobalMemoryBusWidth) A(L2CacheSize) A(MaxThreadsPerMultiProcessor) A(AsyncEngineCount)
    A(UnifiedAddressing) A(MaxTexture1DLayeredWidth) A(MaxTexture1DLayeredLayers)
    A(MaxTexture2DGatherWidth) A(MaxTexture2DGatherHeight) A(MaxTexture3DWidthAlt)
    A(MaxTexture3DHeightAlt) A(MaxTexture3DDepthAlt) A(PciDomainId) A(TexturePitchAlignment)
    A(MaxTextureCubemapWidth) A(MaxTextureCubemapLayeredWidth) A(MaxTextureCubemapLayeredLayers)
    A(MaxSurface1DWidth) A(MaxSurface2DWidth) A(MaxSurface2DHeight) A(MaxSurface3DWidth)
    A(MaxSurface3DHeight) A(MaxSurface3DDepth) A(MaxSurface1DLayeredWidth)
    A(MaxSurface1DLayeredLayers) A(MaxSurface2DLayeredWidth) A(MaxSurface2DLayeredHeight)
    A(MaxSurface2DLayeredLayers) A(MaxSurfaceCubemapWidth) A(MaxSurfaceCubemapLayeredWidth)
    A(MaxSurfaceCubemapLayeredLayers) A(MaxTexture1DLinearWidth) A(MaxTexture2DLinearWidth)
    A(MaxTexture2DLinearHeight) A(MaxTexture2DLinearPitch) A(MaxTexture2DMipmappedWidth)
    A(MaxTexture2DMipmappedHeight) A(ComputeCapabilityMajor) A(ComputeCapabilityMinor)
    A(MaxTexture1DMipmappedWidth) A(StreamPrioritiesSupported) A(GlobalL1CacheSupported)
    A(LocalL1CacheSupported) A(MaxSharedMemoryPerMultiprocessor) A(MaxRegistersPerMultiprocessor)
    A(ManagedMemory) A(IsMultiGpuBoard) A(MultiGpuBoardGroupID) A(HostNativeAtomicSupported)
    A(SingleToDoublePrecisionPerfRatio) A(PageableMemoryAccess) A(ConcurrentManagedAccess)
    A(ComputePreemptionSupported) A(CanUseHostPointerForRegisteredMem) A(CooperativeLaunch)
    A(MaxSharedMemoryPerBlockOptin) A(CanFlushRemoteWrites) A(HostRegisterSupported)
    A(PageableMemoryAccessUsesHostPageTables) A(DirectManagedMemAccessFromHost)
    A(MaxBlocksPerMultiprocessor) A(MaxPersistingL2CacheSize) A(MaxAccessPolicyWindowSize)
    A(ReservedSharedMemoryPerBlock) A(SparseCudaArraySupported) A(HostRegisterReadOnlySupported)
    A(TimelineSemaphoreInteropSupported) A(MemoryPoolsSupported) A(GPUDirectRDMASupported)
    A(GPUDirectRDMAFlushWritesOptions) A(GPUDirectRDMAWritesOrdering)
    A(MemoryPoolSupportedHandleTypes) A(ClusterLaunch) A(DeferredMappingCudaArraySupported)
    A(IpcEventSupport) A(MemSyncDomainCount) A(NumaConfig) A(NumaId) A(MpsEnabled) A(HostNumaId)
    A(D3D12CigSupported) A(VulkanCigSupported) A(GpuPciDeviceId) A(GpuPciSubsystemId)
    A(HostNumaMemoryPoolsSupported) A(HostNumaMultinodeIpcSupported) A(HostMemoryPoolsSupported)
    A(OnlyPartialHostNativeAtomicSupported)
}

#define L(name) print_limit(#name, cudaLimit##name);
static void print_limits()
{
    L(StackSize) L(PrintfFifoSize) L(MallocHeapSize) L(DevRuntimeSyncDepth)
    L(DevRuntimePendingLaunchCount) L(MaxL2FetchGranularity) L(PersistingL2CacheSize)
}
// clang-format on

static void print_defaults()
{
    int least, greatest;
    unsigned flags;
    cudaFuncCache cache;
    CUDA(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    CUDA(cudaGetDeviceFlags(&flags));
    CUDA(cudaDeviceGetCacheConfig(&cache));
    printf("stream priorities: %d %d\ndevice flags: %u\ncache config: %d\n", least, greatest, flags,
           cache);
}

int main()
{
    print_properties();
    print_attributes();
    print_limits();
    print_defaults();
    const char *unknown = cudaGetErrorName((cudaError_t)12345);
    printf("error.12345: %s, %s\n", unknown, cudaGetErrorString((cudaError_t)12345));
    for (int code = 0; code < 1000; code++) {
        if (strcmp(cudaGetErrorName((cudaError_t)code), unknown)) {
            printf("error.%d: %s\n", code, cudaGetErrorName((cudaError_t)code));
            printf("~error.%d: %s\n", code, cudaGetErrorString((cudaError_t)code));
        }
    }
}
