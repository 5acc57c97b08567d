/* Streaming: 16-byte loads and stores. */
#include "dialect.h"

KERNEL(scale4, 256, 1, IN(float4) in, OUT(float4) out, int n)
{
    Index i = GLOBAL_X;
    if (i < n) {
        float4 v = in[i];
        v.x *= v.w;
        v.y *= v.w;
        v.z *= v.w;
        out[i] = v;
    }
}
