/* Atomics in shared memory, in a grid-stride loop. */
#include "dialect.h"

KERNEL(histogram, 256, 1, IN(uchar) bytes, OUT(int) counts, int n)
{
    SHARED int block_counts[256];
    block_counts[THREAD_X] = 0;
    BARRIER();

    for (Index i = GLOBAL_X; i < n; i += GRID_WIDTH) {
        atomic_add(&block_counts[bytes[i]], 1);
    }
    BARRIER();
    atomic_add(&counts[THREAD_X], block_counts[THREAD_X]);
}
