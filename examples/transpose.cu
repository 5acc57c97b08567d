// Transposes a square matrix through shared memory, so that reads and writes both run along rows.
// Usage: transpose [ROWS]
#include "example.cuh"

constexpr int TILE = 32;
constexpr int BLOCK_ROWS = 8;

__global__ void transpose(const float *in, float *out, int n)
{
    // The extra column puts each element of a column in a bank of its own.
    __shared__ float tile[TILE][TILE + 1];
    int left = blockIdx.x * TILE;
    int top = blockIdx.y * TILE;
    int x = threadIdx.x;

    for (int y = threadIdx.y; y < TILE; y += BLOCK_ROWS) {
        if (top + y < n && left + x < n) {
            tile[y][x] = in[(top + y) * n + left + x];
        }
    }
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += BLOCK_ROWS) {
        if (left + y < n && top + x < n) {
            out[(left + y) * n + top + x] = tile[x][y];
        }
    }
}

int main(int argc, char **argv)
{
    int n = size_argument(argc, argv, 3000, 16384);
    Mirrored<float> in(n * n), out(n * n);
    for (int i = 0; i < n * n; i++) {
        in.host[i] = 1 + i % 1000003;
    }
    in.upload();

    dim3 grid(blocks_for(n, TILE), blocks_for(n, TILE));
    transpose<<<grid, dim3(TILE, BLOCK_ROWS)>>>(in.device, out.device, n);
    out.download();

    long wrong = 0;
    for (int row = 0; row < n; row++) {
        for (int column = 0; column < n; column++) {
            wrong += out.host[row * n + column] != in.host[column * n + row];
        }
    }
    return verdict("transpose", n, wrong);
}
