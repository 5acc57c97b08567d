/* A 5x5 filter over a shared tile with a halo. */
#include "dialect.h"

KERNEL(blur, 16, 16, IN(float) in, IN(float) weights, OUT(float) out, int n)
{
    SHARED float tile[20][20];
    for (Index y = THREAD_Y; y < 20; y += 16) {
        for (Index x = THREAD_X; x < 20; x += 16) {
            Index column = BLOCK_X * 16 + x - 2;
            Index row = BLOCK_Y * 16 + y - 2;
            bool inside = row >= 0 && row < n && column >= 0 && column < n;
            tile[y][x] = inside ? in[row * n + column] : 0;
        }
    }
    BARRIER();

    float sum = 0;
    for (int y = 0; y < 5; y++) {
        for (int x = 0; x < 5; x++) {
            sum += weights[y * 5 + x] * tile[THREAD_Y + y][THREAD_X + x];
        }
    }
    if (GLOBAL_X < n && GLOBAL_Y < n) {
        out[GLOBAL_Y * n + GLOBAL_X] = sum;
    }
}
