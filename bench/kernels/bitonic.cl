/* A sorting network over each block's keys, in shared memory. */
#include "dialect.h"

KERNEL(bitonic, 256, 1, IN(int) in, OUT(int) out, int n)
{
    SHARED int keys[256];
    Index t = THREAD_X;
    keys[t] = GLOBAL_X < n ? in[GLOBAL_X] : 0x7FFFFFFF;
    BARRIER();

    for (int run = 2; run <= 256; run *= 2) {
        for (int distance = run / 2; distance > 0; distance /= 2) {
            Index partner = t ^ distance;
            if (partner > t) {
                int low = keys[t];
                int high = keys[partner];
                if ((low > high) == ((t & run) == 0)) {
                    keys[t] = high;
                    keys[partner] = low;
                }
            }
            BARRIER();
        }
    }
    if (GLOBAL_X < n) {
        out[GLOBAL_X] = keys[t];
    }
}
