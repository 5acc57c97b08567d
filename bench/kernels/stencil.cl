/* Five points straight from memory, in 32x8 blocks. */
#include "dialect.h"

KERNEL(stencil, 32, 8, IN(float) in, OUT(float) out, int n)
{
    int x = GLOBAL_X;
    int y = GLOBAL_Y;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
        int i = y * n + x;
        out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
    }
}
