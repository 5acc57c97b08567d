// Sums an array: a tree in shared memory, shuffles for its last warp, and an atomic a block.
// Usage: reduction [COUNT]
#include "example.cuh"

constexpr int BLOCK = 256;

__global__ void reduce(const int *values, int *total, int n)
{
    __shared__ int sums[BLOCK];
    int t = threadIdx.x;
    int i = blockIdx.x * BLOCK + t;
    sums[t] = i < n ? values[i] : 0;
    __syncthreads();

    for (int half = BLOCK / 2; half >= 32; half /= 2) {
        if (t < half) {
            sums[t] += sums[t + half];
        }
        __syncthreads();
    }
    if (t < 32) {
        int sum = sums[t];
        for (int half = 16; half > 0; half /= 2) {
            sum += __shfl_down_sync(0xFFFFFFFF, sum, half);
        }
        if (t == 0) {
            atomicAdd(total, sum);
        }
    }
}

int main(int argc, char **argv)
{
    int n = size_argument(argc, argv, 1 << 24, 1 << 28);
    Mirrored<int> values(n), total(1);
    int expected = 0;
    for (int i = 0; i < n; i++) {
        values.host[i] = 1 + random_below(7);
        expected += values.host[i];
    }
    values.upload();

    reduce<<<blocks_for(n, BLOCK), BLOCK>>>(values.device, total.device, n);
    total.download();

    return verdict("reduction", n, total.host[0] != expected);
}
