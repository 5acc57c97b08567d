/* A tree in shared memory, and one atomic a block. OpenCL 1.2 has no shuffles. */
#include "dialect.h"

KERNEL(reduction, 256, 1, IN(int) values, OUT(int) total, int n)
{
    SHARED int sums[256];
    Index t = THREAD_X;
    sums[t] = GLOBAL_X < n ? values[GLOBAL_X] : 0;
    BARRIER();

    for (int width = 128; width > 0; width /= 2) {
        if (t < width) {
            sums[t] += sums[t + width];
        }
        BARRIER();
    }
    if (t == 0) {
        atomic_add(total, sums[0]);
    }
}
