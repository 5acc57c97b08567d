// Rows that only validate: transposes, reductions and BabelStream.
#include "harness.cuh"

template <int PADDING> __global__ void transpose(float *to, const float *from, int n)
{
    __shared__ float tile[32][32 + PADDING];
    int x = threadIdx.x;
    int y = threadIdx.y;
    int left = blockIdx.x * 32;
    int top = blockIdx.y * 32;
    for (int row = 0; row < 32; row += 8) {
        tile[y + row][x] = from[(top + y + row) * n + left + x];
    }
    __syncthreads();
    for (int row = 0; row < 32; row += 8) {
        to[(left + y + row) * n + top + x] = tile[x][y + row];
    }
}

__device__ int sum_of(int value)
{
    return value;
}

__device__ int sum_of(int4 value)
{
    return value.x + value.y + value.z + value.w;
}

template <int THREADS, int LOADS, typename T>
__device__ int sum_own_share(const T *values, unsigned n)
{
    unsigned first = blockIdx.x * THREADS * LOADS + threadIdx.x;
    int sum = 0;
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
        if (first + load * THREADS < n) {
            sum += sum_of(values[first + load * THREADS]);
        }
    }
    return sum;
}

__device__ int sum_by_shuffles(int sum)
{
    for (int distance = 16; distance; distance /= 2) {
        sum += __shfl_down_sync(~0U, sum, distance);
    }
    return sum;
}

__global__ void reduce_by_tree(const int *values, int *total, unsigned n)
{
    __shared__ int sums[512];
    sums[threadIdx.x] = sum_own_share<512, 20>(values, n);
    for (unsigned half = 256; half >= 32; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) {
            sums[threadIdx.x] += sums[threadIdx.x + half];
        }
    }
    int sum = threadIdx.x < 32 ? sum_by_shuffles(sums[threadIdx.x]) : 0;
    if (threadIdx.x == 0) {
        atomicAdd(total, sum);
    }
}

__global__ void reduce_by_shuffles(const int4 *values, int *total, unsigned n)
{
    __shared__ int sums[32];
    int sum = sum_by_shuffles(sum_own_share<1024, 16>(values, n));
    if (threadIdx.x % 32 == 0) {
        sums[threadIdx.x / 32] = sum;
    }
    __syncthreads();
    sum = threadIdx.x < 32 ? sum_by_shuffles(sums[threadIdx.x]) : 0;
    if (threadIdx.x == 0) {
        atomicAdd(total, sum);
    }
}

template <bool REDUX> __global__ void reduce_by_atomics(const int4 *values, int *total, unsigned n)
{
    __shared__ int block_sum;
    if (threadIdx.x == 0) {
        block_sum = 0;
    }
    int sum = sum_own_share<1024, 16>(values, n);
    sum = REDUX ? __reduce_add_sync(~0U, sum) : sum_by_shuffles(sum);
    __syncthreads();
    if (threadIdx.x % 32 == 0) {
        atomicAdd(&block_sum, sum);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        atomicAdd(total, block_sum);
    }
}

enum Operation {
    COPY,
    MULTIPLY,
    ADD,
    TRIAD,
    DOT,
};

template <Operation KIND> __global__ void elementwise(double *to, const double *a, const double *b)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = KIND == COPY       ? a[i]
            : KIND == MULTIPLY ? 0.4 * a[i]
            : KIND == ADD      ? a[i] + b[i]
                               : a[i] + 0.4 * b[i];
}

__global__ void dot(double *block_sums, const double *a, const double *b, int n)
{
    __shared__ double sums[1024];
    double sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        sum += a[i] * b[i];
    }
    sums[threadIdx.x] = sum;
    for (unsigned half = blockDim.x / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) {
            sums[threadIdx.x] += sums[threadIdx.x + half];
        }
    }
    if (threadIdx.x == 0) {
        block_sums[blockIdx.x] = sums[0];
    }
}

static void run_transpose(long n, long padding)
{
    auto kernel = padding ? transpose<1> : transpose<0>;
    kernel<<<dim3(n / 32, n / 32), dim3(32, 8)>>>(allocate<float>(n * n), allocate<float>(n * n),
                                                  n);
}

static void run_reduction(long n, long variant)
{
    int *values = allocate<int>(n);
    int *total = allocate<int>(1);
    if (variant == 0) {
        reduce_by_tree<<<(n + 10239) / 10240, 512>>>(values, total, n);
        return;
    }
    auto kernel = variant == 1   ? reduce_by_shuffles
                  : variant == 2 ? reduce_by_atomics<false>
                                 : reduce_by_atomics<true>;
    kernel<<<n / 65536, 1024>>>((const int4 *)values, total, n / 4);
}

static void run_babel(long n, long kind)
{
    double *arrays[] = {allocate<double>(n), allocate<double>(n), allocate<double>(n)};
    decltype(&elementwise<COPY>) kernels[] = {elementwise<COPY>, elementwise<MULTIPLY>,
                                              elementwise<ADD>, elementwise<TRIAD>};
    if (kind == DOT) {
        dot<<<256, 1024>>>(arrays[0], arrays[1], arrays[2], n);
    } else {
        kernels[kind]<<<n / 1024, 1024>>>(arrays[0], arrays[1], arrays[2]);
    }
    for (double *array : arrays) {
        cudaFree(array);
    }
}

int main(int argc, char **argv)
{
    static const Case cases[] = {
        {"transpose", run_transpose}, {"reduction", run_reduction}, {"babel", run_babel}};
    return run_cases(cases, argc, argv);
}
