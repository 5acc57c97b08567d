/* Bytes at a stride of three, in 16x16 blocks. */
#include "dialect.h"

KERNEL(grey, 16, 16, IN(uchar) rgb, OUT(uchar) out, int n)
{
    Index x = GLOBAL_X;
    Index y = GLOBAL_Y;
    if (x < n && y < n) {
        Index i = y * n + x;
        out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
    }
}
