/* Binary searches: a divergent loop of dependent reads. */
#include "dialect.h"

KERNEL(search, 256, 1, IN(int) sorted, IN(int) keys, OUT(int) places, int n)
{
    Index i = GLOBAL_X;
    if (i < n) {
        int key = keys[i];
        int low = 0;
        int high = n;
        while (low < high) {
            int middle = (low + high) >> 1;
            if (sorted[middle] < key) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        places[i] = low;
    }
}
