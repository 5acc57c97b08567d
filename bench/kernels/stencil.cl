/* Five points straight from memory, in 32x8 blocks. */
#include "dialect.h"

KERNEL(stencil, 32, 8, IN(float) in, OUT(float) out, int n)
{
    Index x = GLOBAL_X;
    Index y = GLOBAL_Y;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
        Index i = y * n + x;
        out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
    }
}
