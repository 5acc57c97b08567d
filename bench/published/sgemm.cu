// Rows that only validate: the steps by which people speed up C = 0.5 A B + 3 C.
#include "harness.cuh"

struct Matrices {
    const float *a, *b;
    float *c;
    int n;
};

__device__ float blend(float product, float old)
{
    return 0.5F * product + 3 * old;
}

template <bool COALESCED> __global__ void one_output(Matrices m)
{
    int lane = threadIdx.x % 32;
    int warp = threadIdx.x / 32;
    int row = blockIdx.x * 32 + (COALESCED ? warp : lane);
    int column = blockIdx.y * 32 + (COALESCED ? lane : warp);
    if (row < m.n && column < m.n) {
        float sum = 0;
        for (int k = 0; k < m.n; k++) {
            sum += m.a[row * m.n + k] * m.b[k * m.n + column];
        }
        m.c[row * m.n + column] = blend(sum, m.c[row * m.n + column]);
    }
}

// How the tiles get to shared memory, and lie there.
enum Layout {
    SCALAR,      // a float at a time
    VECTOR,      // four at a time, with A transposed
    INTERLEAVED, // the same, with each thread's columns of B 16 apart
    PADDED,      // the same as VECTOR, with 5 more floats in each row of B
    BY_WARPS,    // the same as VECTOR, and a warp has 64x64 outputs in strips of 4 columns
};

template <int SIDE_, int DEPTH_, int ROWS_, int COLUMNS_, Layout LAYOUT_> struct Tiling {
    static constexpr int SIDE = SIDE_, DEPTH = DEPTH_;     // of a block's tile
    static constexpr int ROWS = ROWS_, COLUMNS = COLUMNS_; // of a thread's outputs
    static constexpr Layout LAYOUT = LAYOUT_;
    static constexpr int THREADS = SIDE * SIDE / (ROWS * COLUMNS);
    static constexpr int B_PITCH = SIDE + (LAYOUT == PADDED ? 5 : 0);

    __device__ static unsigned row(int r)
    {
        unsigned t = threadIdx.x;
        return r +
               (LAYOUT == BY_WARPS ? t / 64 * 64 + t % 32 / 4 * ROWS : t / (SIDE / COLUMNS) * ROWS);
    }

    __device__ static unsigned column(int c)
    {
        unsigned t = threadIdx.x;
        return LAYOUT == BY_WARPS ? t / 32 % 2 * 64 + t % 4 * 4 + (c / 4 * 16 + c % 4)
                                  : t % (SIDE / COLUMNS) * COLUMNS + c;
    }

    __device__ static unsigned a_place(unsigned row, unsigned k)
    {
        return LAYOUT == SCALAR ? row * DEPTH + k : k * SIDE + row;
    }

    __device__ static unsigned b_place(unsigned k, unsigned first, unsigned offset)
    {
        return k * B_PITCH +
               (LAYOUT == INTERLEAVED ? (first % 8 + offset) * 16 + first / 8 : first + offset);
    }
};

template <typename T>
__device__ void stage(float *a_tile, float *b_tile, const float *a, const float *b, int n)
{
    constexpr int WIDTH = T::LAYOUT == SCALAR ? 1 : 4;
    constexpr int A_LANES = T::DEPTH / WIDTH, B_LANES = T::SIDE / WIDTH;
    struct alignas(4 * WIDTH) Piece {
        float values[WIDTH];
    };
    for (int pass = 0; pass < T::SIDE * A_LANES / T::THREADS; pass++) {
        unsigned row = threadIdx.x / A_LANES + pass * (T::THREADS / A_LANES);
        unsigned k = threadIdx.x % A_LANES * WIDTH;
        Piece piece = *(const Piece *)&a[row * n + k];
        for (int v = 0; v < WIDTH; v++) {
            a_tile[T::a_place(row, k + v)] = piece.values[v];
        }
    }
    for (int pass = 0; pass < T::DEPTH * B_LANES / T::THREADS; pass++) {
        unsigned k = threadIdx.x / B_LANES + pass * (T::THREADS / B_LANES);
        unsigned column = threadIdx.x % B_LANES * WIDTH;
        Piece piece = *(const Piece *)&b[k * n + column];
        if (T::LAYOUT == VECTOR || T::LAYOUT == BY_WARPS) {
            *(Piece *)&b_tile[T::b_place(k, column, 0)] = piece;
        } else {
            for (int v = 0; v < WIDTH; v++) {
                b_tile[T::b_place(k, column, v)] = piece.values[v];
            }
        }
    }
}

template <typename T>
__device__ void write_outputs(float *c, const float (&sums)[T::ROWS][T::COLUMNS], int n)
{
    constexpr int WIDTH = T::LAYOUT == SCALAR ? 1 : 4;
    struct alignas(4 * WIDTH) Piece {
        float values[WIDTH];
    };
#pragma unroll
    for (int r = 0; r < T::ROWS; r++) {
#pragma unroll
        for (int first = 0; first < T::COLUMNS; first += WIDTH) {
            Piece *place = (Piece *)&c[T::row(r) * n + T::column(first)];
            Piece piece = *place;
            for (int v = 0; v < WIDTH; v++) {
                piece.values[v] = blend(sums[r][first + v], piece.values[v]);
            }
            *place = piece;
        }
    }
}

// UNROLLED is how many steps of k go in one round of the loop.
template <typename T, bool ROWS_ALONG_X, int UNROLLED> __device__ void multiply_tiles(Matrices m)
{
    __shared__ __align__(16) float a_tile[T::SIDE * T::DEPTH];
    __shared__ __align__(16) float b_tile[T::DEPTH * T::B_PITCH];
    unsigned top = (ROWS_ALONG_X ? blockIdx.x : blockIdx.y) * T::SIDE;
    unsigned left = (ROWS_ALONG_X ? blockIdx.y : blockIdx.x) * T::SIDE;
    const float *a = m.a + top * m.n;
    const float *b = m.b + left;
    float sums[T::ROWS][T::COLUMNS] = {};
#pragma unroll 1
    for (int done = 0; done < m.n; done += T::DEPTH, a += T::DEPTH, b += T::DEPTH * m.n) {
        stage<T>(a_tile, b_tile, a, b, m.n);
        __syncthreads();
#pragma unroll UNROLLED
        for (int k = 0; k < T::DEPTH; k++) {
#pragma unroll
            for (int r = 0; r < T::ROWS; r++) {
#pragma unroll
                for (int c = 0; c < T::COLUMNS; c++) {
                    sums[r][c] += a_tile[T::a_place(T::row(r), k)] *
                                  b_tile[T::b_place(k, T::column(0), T::column(c) - T::column(0))];
                }
            }
        }
        __syncthreads();
    }
    write_outputs<T>(m.c + top * m.n + left, sums, m.n);
}

template <typename T, bool ROWS_ALONG_X, int UNROLLED> __global__ void tiled(Matrices m)
{
    multiply_tiles<T, ROWS_ALONG_X, UNROLLED>(m);
}

static Matrices allocate_matrices(long n)
{
    return {allocate<float>(n * n), allocate<float>(n * n), allocate<float>(n * n), (int)n};
}

static void run_one_output(long n, long coalesced)
{
    auto kernel = coalesced ? one_output<true> : one_output<false>;
    kernel<<<dim3(n / 32, n / 32), 1024>>>(allocate_matrices(n));
}

template <typename T, bool ROWS_ALONG_X = false, int UNROLLED = T::DEPTH>
static void run_tiled(long n, long)
{
    tiled<T, ROWS_ALONG_X, UNROLLED>
        <<<dim3(n / T::SIDE, n / T::SIDE), T::THREADS>>>(allocate_matrices(n));
}

int main(int argc, char **argv)
{
    static const Case cases[] = {
        {"one-output", run_one_output},
        {"shared", run_tiled<Tiling<32, 32, 1, 1, SCALAR>>},
        {"shared-by-rows", run_tiled<Tiling<32, 32, 1, 1, SCALAR>, true>},
        {"column", run_tiled<Tiling<64, 8, 8, 1, SCALAR>>},
        {"small-square", run_tiled<Tiling<64, 8, 8, 8, SCALAR>, true>},
        {"square", run_tiled<Tiling<128, 8, 8, 8, SCALAR>>},
        {"square-rolled", run_tiled<Tiling<128, 8, 8, 8, SCALAR>, false, 1>},
        {"vector", run_tiled<Tiling<128, 8, 8, 8, VECTOR>>},
        {"interleaved", run_tiled<Tiling<128, 8, 8, 8, INTERLEAVED>>},
        {"padded", run_tiled<Tiling<128, 8, 8, 8, PADDED>>},
        {"deep", run_tiled<Tiling<128, 16, 8, 8, VECTOR>>},
        {"by-warps", run_tiled<Tiling<128, 16, 8, 16, BY_WARPS>>},
    };
    return run_cases(cases, argc, argv);
}
