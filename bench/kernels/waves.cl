/* The accurate single-precision exp and sin. */
#include "dialect.h"

KERNEL(waves, 256, 1, IN(float) in, OUT(float) out, int n)
{
    Index i = GLOBAL_X;
    if (i < n) {
        float x = in[i];
        float sum = 0;
        for (int k = 1; k <= 8; k++) {
            sum += exp(-x * k) * sin(3 * x * k);
        }
        out[i] = sum;
    }
}
