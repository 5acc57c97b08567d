// Counts bytes: each block counts in shared memory, then adds its counts to the whole.
// Usage: histogram [BYTES]
#include "example.cuh"

constexpr int BINS = 256;

__global__ void histogram(const unsigned char *bytes, unsigned *counts, int n)
{
    __shared__ unsigned block_counts[BINS];
    block_counts[threadIdx.x] = 0;
    __syncthreads();

    for (int i = blockIdx.x * BINS + threadIdx.x; i < n; i += gridDim.x * BINS) {
        atomicAdd(&block_counts[bytes[i]], 1);
    }
    __syncthreads();
    atomicAdd(&counts[threadIdx.x], block_counts[threadIdx.x]);
}

int main(int argc, char **argv)
{
    int n = size_argument(argc, argv, 1 << 24, 1 << 30);
    Mirrored<unsigned char> bytes(n);
    Mirrored<unsigned> counts(BINS);
    unsigned expected[BINS] = {};
    for (int i = 0; i < n; i++) {
        bytes.host[i] = random_below(128) + random_below(129);
        expected[bytes.host[i]]++;
    }
    bytes.upload();

    histogram<<<blocks_for(n, 64 * BINS), BINS>>>(bytes.device, counts.device, n);
    counts.download();

    long wrong = 0;
    for (int bin = 0; bin < BINS; bin++) {
        wrong += counts.host[bin] != expected[bin];
    }
    return verdict("histogram", n, wrong);
}
