// Inclusive prefix sums: each block scans its part, then adds the scanned totals of those before.
// Usage: scan [COUNT]
#include "example.cuh"

constexpr int BLOCK = 256;

__global__ void scan_blocks(int *values, int *totals, int n)
{
    __shared__ int sums[BLOCK];
    int t = threadIdx.x;
    int i = blockIdx.x * BLOCK + t;
    int sum = i < n ? values[i] : 0;

    for (int distance = 1; distance < BLOCK; distance *= 2) {
        sums[t] = sum;
        __syncthreads();
        if (t >= distance) {
            sum += sums[t - distance];
        }
        __syncthreads();
    }
    if (i < n) {
        values[i] = sum;
    }
    if (t == BLOCK - 1) {
        totals[blockIdx.x] = sum;
    }
}

__global__ void add_earlier_blocks(int *values, const int *totals, int n)
{
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (blockIdx.x > 0 && i < n) {
        values[i] += totals[blockIdx.x - 1];
    }
}

static void scan(int *values, int n)
{
    int blocks = blocks_for(n, BLOCK);
    int *totals;
    CHECK(cudaMalloc(&totals, blocks * sizeof(int)));
    scan_blocks<<<blocks, BLOCK>>>(values, totals, n);
    if (blocks > 1) {
        scan(totals, blocks);
        add_earlier_blocks<<<blocks, BLOCK>>>(values, totals, n);
    }
    CHECK(cudaFree(totals));
}

int main(int argc, char **argv)
{
    int n = size_argument(argc, argv, 1 << 23, 1 << 28);
    Mirrored<int> values(n);
    int *expected = new int[n];
    for (int i = 0, sum = 0; i < n; i++) {
        values.host[i] = random_below(8);
        sum += values.host[i];
        expected[i] = sum;
    }
    values.upload();

    scan(values.device, n);
    values.download();

    long wrong = 0;
    for (int i = 0; i < n; i++) {
        wrong += values.host[i] != expected[i];
    }
    delete[] expected;
    return verdict("scan", n, wrong);
}
