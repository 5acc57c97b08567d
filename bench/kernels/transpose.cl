/* A padded 32x32 shared tile, moved by a 32x8 block. */
#include "dialect.h"

KERNEL(transpose, 32, 8, IN(float) in, OUT(float) out, int n)
{
    SHARED float tile[32][33];
    Index left = BLOCK_X * 32;
    Index top = BLOCK_Y * 32;
    Index x = THREAD_X;

    for (Index y = THREAD_Y; y < 32; y += 8) {
        if (top + y < n && left + x < n) {
            tile[y][x] = in[(top + y) * n + left + x];
        }
    }
    BARRIER();
    for (Index y = THREAD_Y; y < 32; y += 8) {
        if (left + y < n && top + x < n) {
            out[(left + y) * n + top + x] = tile[x][y];
        }
    }
}
