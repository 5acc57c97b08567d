/* Integer hashing: multiplies, shifts and rotations. */
#include "dialect.h"

KERNEL(hash, 256, 1, OUT(uint) out, int n)
{
    Index i = GLOBAL_X;
    if (i < n) {
        uint h = i;
        for (uint round = 0; round < 64; round++) {
            h = (h ^ (h >> 16)) * 0x85EBCA6BU;
            h = ((h << 13) | (h >> 19)) + round;
        }
        out[i] = h;
    }
}
