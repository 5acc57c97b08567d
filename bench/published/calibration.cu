// The kernels of the rows that the GPU descriptions are fitted to.
#include "harness.cuh"

__device__ int thread_number()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void add_vectors(const float *a, const float *b, float *c, int n)
{
    int i = thread_number();
    if (i < n) {
        c[i] = a[i] + b[i];
    }
}

__global__ void add_constant(int n, const double *in, double k, double *out)
{
    int i = thread_number();
    if (i < n) {
        out[i] = in[i] + k;
    }
}

__global__ void add_constant3(int n, const double3 *in, double k, double3 *out)
{
    int i = thread_number();
    if (i < n) {
        double3 value = in[i];
        out[i] = {value.x + k, value.y + k, value.z + k};
    }
}

enum Stream {
    STORE,
    READ,
    SCALE,
    TRIAD,
    STENCIL3,
    STENCIL5,
};

template <Stream KIND>
__global__ void stream(double *a, const double *__restrict__ b, const double *__restrict__ c,
                       const double *__restrict__ d, size_t n)
{
    constexpr int HALO = KIND == STENCIL5 ? 2 : KIND == STENCIL3;
    int i = thread_number();
    if (i < HALO || i >= n - HALO) {
        return;
    }
    double value = KIND == STORE   ? 0.5
                   : KIND == READ  ? b[i]
                   : KIND == SCALE ? 1.5 * b[i]
                   : KIND == TRIAD ? b[i] * d[i] + c[i]
                   : KIND == STENCIL3
                       ? 0.4 * b[i - 1] - b[i] + 0.6 * b[i + 1]
                       : 0.1 * b[i - 2] + 0.2 * b[i - 1] - b[i] + 0.3 * b[i + 1] + 0.4 * b[i + 2];
    if (KIND != READ || value == 7) {
        a[i] = value;
    }
}

__global__ void load_strided(const float *table, float *out, int stride, int step, int rounds)
{
    const float *own = table + threadIdx.x % 64 * stride;
    float sum = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++, own += step) {
        for (int pair = 0; pair < 4; pair++) {
            sum += own[8 * pair] * own[8 * pair + 4];
        }
    }
    if (sum == 7) {
        *out = sum;
    }
}

struct alignas(128) Link {
    const Link *next;
};

__global__ void chase(const Link *link, int eights, const Link **out)
{
    for (int round = 0; round < eights; round++) {
        for (int step = 0; step < 8; step++) {
            link = link->next;
        }
    }
    *out = link;
}

__global__ void quarter(double *__restrict__ to, const double *__restrict__ from, int n)
{
    int i = thread_number();
    if (i < n) {
        to[i] = 0.25 * from[i];
    }
}

__global__ void copy_to_and_fro(volatile int *even, volatile int *odd, int n, int passes)
{
    for (int pass = 0; pass < passes; pass++) {
        for (int i = thread_number(); i < n; i += gridDim.x * blockDim.x) {
            (pass % 2 ? even : odd)[i] = (pass % 2 ? odd : even)[i];
        }
    }
}

// Unused shared memory holds each SM to two blocks.
static void run_stream(long kind, long block)
{
    constexpr size_t N = (1 << 28) + 2;
    static double *arrays[] = {allocate<double>(N), allocate<double>(N), allocate<double>(N),
                               allocate<double>(N)};
    decltype(&stream<STORE>) kernels[] = {stream<STORE>, stream<READ>,     stream<SCALE>,
                                          stream<TRIAD>, stream<STENCIL3>, stream<STENCIL5>};
    cudaFuncSetAttribute(kernels[kind], cudaFuncAttributePreferredSharedMemoryCarveout, 5);
    int shared = 0;
    for (int blocks = 3; blocks > 2 && cudaPeekAtLastError() == cudaSuccess;) {
        shared += 256;
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernels[kind], 32, shared);
    }
    kernels[kind]<<<N / block + 1, block, shared>>>(arrays[0], arrays[1], arrays[2], arrays[3], N);
}

// The second launch of each pair goes further, and the difference is free of the cold start.
static void run_strides(long stride, long rounds)
{
    float *table = allocate<float>(4096);
    load_strided<<<1, 1024>>>(table, table, stride, 0, rounds);
    load_strided<<<1, 1024>>>(table, table, stride, 0, 2 * rounds);
}

// A chain of more than twice the L2 misses every time, as one that is never walked twice does.
static void run_chase(long kib, long loads)
{
    int l2_bytes = 0;
    cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, 0);
    bool repeats = kib * 1024 < 2L * l2_bytes;
    long count = repeats ? kib * 1024 / sizeof(Link) : 2 * loads;
    Link *links = nullptr;
    cudaMallocManaged(&links, count * sizeof(Link));
    constexpr long PRIME = 1000003;
    for (long l = 0; l < count; l++) {
        links[l].next = &links[(l + PRIME) % count];
    }
    const Link **out = allocate<const Link *>(1);
    int first = (repeats ? count : loads) / 8 + 1;
    chase<<<1, 1>>>(links, first, out);
    chase<<<1, 1>>>(links, first + loads / 8, out);
    cudaFree(links);
}

static void run_small(long n, long block)
{
    double *a = allocate<double>(n);
    double *b = allocate<double>(n);
    quarter<<<n / block + 1, block>>>(a, b, n);
    quarter<<<n / block + 1, block>>>(b, a, n);
}

static void run_copies(long mib, long block)
{
    int n = mib << 18;
    int *buffers = allocate<int>(2 * n);
    copy_to_and_fro<<<block == 256 ? 512 : 160, block>>>(buffers, buffers + n, n, 64);
}

static void run_vectors(long n, long block)
{
    add_vectors<<<n / block, block>>>(allocate<float>(n), allocate<float>(n), allocate<float>(n),
                                      n);
}

static void run_constant(long n, long width)
{
    double *in = allocate<double>(n);
    double *out = allocate<double>(n);
    if (width == 1) {
        add_constant<<<n / 256, 256>>>(n, in, 2, out);
    } else {
        add_constant3<<<n / 768, 256>>>(n / 3, (double3 *)in, 2, (double3 *)out);
    }
}

int main(int argc, char **argv)
{
    static const Case cases[] = {
        {"vectors", run_vectors}, {"constant", run_constant}, {"stream", run_stream},
        {"strides", run_strides}, {"chase", run_chase},       {"small", run_small},
        {"copies", run_copies},
    };
    return run_cases(cases, argc, argv);
}
