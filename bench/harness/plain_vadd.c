/* examples/vadd.cu with the C library in the place of CUDA. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    N = 1 << 20
};

/* Out of the optimiser's sight, so that the copies and the sum are really made. */
float host[N];
float *volatile a, *volatile b, *volatile c;

int main(void)
{
    for (int i = 0; i < N; i++) {
        host[i] = 1.0F;
    }
    a = malloc(sizeof host);
    b = malloc(sizeof host);
    c = malloc(sizeof host);
    const float *left = memcpy(a, host, sizeof host);
    const float *right = memcpy(b, host, sizeof host);
    float *sum = c;
    for (int i = 0; i < N; i++) {
        sum[i] = left[i] + right[i];
    }
    memcpy(host, c, sizeof host);
    free(a);
    free(b);
    free(c);
    printf("c[0]=%f c[n-1]=%f\n", host[0], host[N - 1]);
    for (int i = 0; i < N; i++) {
        if (host[i] != 2.0F) {
            return 1;
        }
    }
    return 0;
}
