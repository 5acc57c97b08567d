/* A matrix product through 16x16 shared tiles. */
#include "dialect.h"

KERNEL(sgemm, 16, 16, IN(float) a, IN(float) b, OUT(float) c, int n)
{
    SHARED float a_tile[16][16];
    SHARED float b_tile[16][16];
    Index x = THREAD_X;
    Index y = THREAD_Y;
    Index column = GLOBAL_X;
    Index row = GLOBAL_Y;

    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        b_tile[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
        BARRIER();
        for (int k = 0; k < 16; k++) {
            sum += a_tile[y][k] * b_tile[k][x];
        }
        BARRIER();
    }
    if (row < n && column < n) {
        c[row * n + column] = sum;
    }
}
