/* A divergent integer loop whose neighbours stop at unrelated times. */
#include "dialect.h"

KERNEL(collatz, 256, 1, OUT(int) out, int n)
{
    Index i = GLOBAL_X;
    if (i < n) {
        int steps = 0;
        for (uint value = i + 1; value > 1 && steps < 500; steps++) {
            value = value & 1 ? 3 * value + 1 : value >> 1;
        }
        out[i] = steps;
    }
}
