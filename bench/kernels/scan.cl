/* Each block's inclusive prefix sums, after Hillis and Steele. */
#include "dialect.h"

KERNEL(scan, 256, 1, IN(int) in, OUT(int) out, int n)
{
    SHARED int sums[256];
    Index t = THREAD_X;
    Index i = GLOBAL_X;
    int sum = i < n ? in[i] : 0;

    for (int distance = 1; distance < 256; distance *= 2) {
        sums[t] = sum;
        BARRIER();
        if (t >= distance) {
            sum += sums[t - distance];
        }
        BARRIER();
    }
    if (i < n) {
        out[i] = sum;
    }
}
