/* A matrix product straight from memory, in 16x16 blocks. */
#include "dialect.h"

KERNEL(matmul, 16, 16, IN(float) a, IN(float) b, OUT(float) c, int n)
{
    Index column = GLOBAL_X;
    Index row = GLOBAL_Y;
    if (row < n && column < n) {
        float sum = 0;
        for (int k = 0; k < n; k++) {
            sum += a[row * n + k] * b[k * n + column];
        }
        c[row * n + column] = sum;
    }
}
