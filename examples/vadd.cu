// Adds two vectors of a million floats.
#include <cstdio>
#include <cstdlib>

__global__ void vadd(const float *a, const float *b, float *c, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        c[i] = a[i] + b[i];
    }
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "vadd: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}

int main()
{
    const int n = 1 << 20;
    const size_t bytes = n * sizeof(float);
    static float host[n];
    for (float &value : host) {
        value = 1.0f;
    }

    float *a, *b, *c;
    check(cudaMalloc(&a, bytes));
    check(cudaMalloc(&b, bytes));
    check(cudaMalloc(&c, bytes));
    check(cudaMemcpy(a, host, bytes, cudaMemcpyHostToDevice));
    check(cudaMemcpy(b, host, bytes, cudaMemcpyHostToDevice));

    vadd<<<4096, 256>>>(a, b, c, n);
    check(cudaGetLastError());

    check(cudaMemcpy(host, c, bytes, cudaMemcpyDeviceToHost));
    check(cudaFree(a));
    check(cudaFree(b));
    check(cudaFree(c));

    printf("c[0]=%f c[n-1]=%f\n", host[0], host[n - 1]);
    for (int i = 0; i < n; i++) {
        if (host[i] != 2.0f) {
            fprintf(stderr, "vadd: c[%d] is %f\n", i, host[i]);
            return 1;
        }
    }
}
