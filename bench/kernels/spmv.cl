/* A sparse matrix in compressed rows times a vector, one row a thread. */
#include "dialect.h"

KERNEL(spmv, 128, 1, IN(int) starts, IN(int) columns, IN(float) values, IN(float) x, OUT(float) y,
       int n)
{
    Index row = GLOBAL_X;
    if (row < n) {
        float sum = 0;
        for (int k = starts[row]; k < starts[row + 1]; k++) {
            sum += values[k] * x[columns[k]];
        }
        y[row] = sum;
    }
}
