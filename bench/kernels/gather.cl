/* Random reads from a table. */
#include "dialect.h"

KERNEL(gather, 256, 1, IN(int) places, IN(float) table, OUT(float) out, int n)
{
    Index i = GLOBAL_X;
    if (i < n) {
        out[i] = table[places[i]];
    }
}
