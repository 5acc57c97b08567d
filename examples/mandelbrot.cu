// Draws the Mandelbrot set in the terminal, or as a greyscale picture.
// Usage: mandelbrot [PIXELS_ACROSS [FILE.pgm]]
#include "example.cuh"

constexpr int MOST_STEPS = 1000;

// Written with fmaf, so that host and device round alike and count the same steps.
__host__ __device__ int steps_to_escape(int column, int row, int n)
{
    float cx = fmaf(column, 2.6f / n, -2.05f);
    float cy = fmaf(row, 2.6f / n, -1.3f);
    float x = 0;
    float y = 0;
    int steps = 0;
    for (; steps < MOST_STEPS && fmaf(x, x, y * y) <= 4; steps++) {
        float next_x = fmaf(x, x, fmaf(-y, y, cx));
        y = fmaf(2 * x, y, cy);
        x = next_x;
    }
    return steps;
}

__global__ void mandelbrot(int *steps, int n)
{
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column < n && row < n) {
        steps[row * n + column] = steps_to_escape(column, row, n);
    }
}

static void print_picture(const int *steps, int n)
{
    const int width = 72;
    const int height = 33;
    for (int row = 0; row < height; row++) {
        for (int column = 0; column < width; column++) {
            int count = steps[(2 * row + 1) * n / (2 * height) * n + column * n / width];
            putchar(count == MOST_STEPS ? '#' : " .:-=+*"[count < 24 ? count / 4 : 6]);
        }
        putchar('\n');
    }
}

static void save_picture(const int *steps, int n, const char *path)
{
    FILE *file = fopen(path, "wb");
    if (file) {
        fprintf(file, "P5 %d %d 255\n", n, n);
        for (int i = 0; i < n * n; i++) {
            fputc(steps[i] == MOST_STEPS ? 0 : 255 * steps[i] / (steps[i] + 12), file);
        }
    }
    if (!file || fclose(file) != 0) {
        perror(path);
        exit(1);
    }
}

int main(int argc, char **argv)
{
    int n = size_argument(argc, argv, 2048, 16384);
    Mirrored<int> steps(n * n);

    dim3 grid(blocks_for(n, 16), blocks_for(n, 16));
    mandelbrot<<<grid, dim3(16, 16)>>>(steps.device, n);
    steps.download();

    if (argc > 2) {
        save_picture(steps.host, n, argv[2]);
    } else {
        print_picture(steps.host, n);
    }

    // Of a large picture, about 40,000 pixels are checked.
    long wrong = 0;
    for (int i = 0; i < n * n; i += n * n / 40000 | 1) {
        wrong += steps.host[i] != steps_to_escape(i % n, i / n, n);
    }
    return verdict("mandelbrot", n, wrong);
}
