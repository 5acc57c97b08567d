/* A divergent float loop. With fma spelled out, every compiler counts the same steps. */
#include "dialect.h"

KERNEL(mandelbrot, 16, 16, OUT(int) out, int n)
{
    Index column = GLOBAL_X;
    Index row = GLOBAL_Y;
    if (column < n && row < n) {
        float cx = fma((float)column, 0.0025f, -2.05f);
        float cy = fma((float)row, 0.0025f, -1.3f);
        float x = 0;
        float y = 0;
        int steps = 0;
        for (; steps < 256 && fma(x, x, y * y) <= 4; steps++) {
            float next_x = fma(x, x, fma(-y, y, cx));
            y = fma(2 * x, y, cy);
            x = next_x;
        }
        out[row * n + column] = steps;
    }
}
