/* Streaming: a grid-stride loop. */
#include "dialect.h"

KERNEL(saxpy, 256, 1, IN(float) x, IN(float) y, OUT(float) z, int n)
{
    for (Index i = GLOBAL_X; i < n; i += GRID_WIDTH) {
        z[i] = 2.5f * x[i] + y[i];
    }
}
