/* Atomics in global memory, at random places. */
#include "dialect.h"

KERNEL(tally, 256, 1, IN(int) keys, OUT(int) counts, int n)
{
    Index i = GLOBAL_X;
    if (i < n) {
        atomic_add(&counts[keys[i]], 1);
    }
}
