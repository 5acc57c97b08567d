// Multiplies two square matrices through tiles in shared memory. Usage: sgemm [ROWS]
#include "example.cuh"

constexpr int TILE = 16;

__global__ void sgemm(const float *a, const float *b, float *c, int n)
{
    __shared__ float a_tile[TILE][TILE];
    __shared__ float b_tile[TILE][TILE];
    int x = threadIdx.x;
    int y = threadIdx.y;
    int row = blockIdx.y * TILE + y;
    int column = blockIdx.x * TILE + x;

    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        b_tile[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++) {
            sum += a_tile[y][k] * b_tile[k][x];
        }
        __syncthreads();
    }
    if (row < n && column < n) {
        c[row * n + column] = sum;
    }
}

int main(int argc, char **argv)
{
    int n = size_argument(argc, argv, 1024, 16384);
    Mirrored<float> a(n * n), b(n * n), c(n * n);
    // Small whole numbers keep every sum exact.
    for (int i = 0; i < n * n; i++) {
        a.host[i] = random_below(9) - 4;
        b.host[i] = random_below(9) - 4;
    }
    a.upload();
    b.upload();

    dim3 grid(blocks_for(n, TILE), blocks_for(n, TILE));
    sgemm<<<grid, dim3(TILE, TILE)>>>(a.device, b.device, c.device, n);
    c.download();

    // Freivalds' check: C v equals A (B v) for a random v, and takes far less time than A B.
    double *v = new double[n];
    double *bv = new double[n];
    for (int i = 0; i < n; i++) {
        v[i] = 1 + random_below(1000);
    }
    for (int row = 0; row < n; row++) {
        bv[row] = 0;
        for (int k = 0; k < n; k++) {
            bv[row] += b.host[row * n + k] * v[k];
        }
    }
    long wrong = 0;
    for (int row = 0; row < n; row++) {
        double difference = 0;
        for (int k = 0; k < n; k++) {
            difference += c.host[row * n + k] * v[k] - a.host[row * n + k] * bv[k];
        }
        wrong += difference != 0;
    }
    delete[] v;
    delete[] bv;
    return verdict("sgemm", n, wrong);
}
