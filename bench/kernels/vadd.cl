/* Streaming: one element a thread. */
#include "dialect.h"

KERNEL(vadd, 256, 1, IN(float) a, IN(float) b, OUT(float) c, int n)
{
    Index i = GLOBAL_X;
    if (i < n) {
        c[i] = a[i] + b[i];
    }
}
