// What the examples share. They are ordinary CUDA programs, and run on a real GPU too.
#pragma once

#include <cstdio>
#include <cstdlib>

#define CHECK(call) check_at(call, __FILE__, __LINE__)

inline void check_at(cudaError_t error, const char *file, int line)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "%s:%d: %s\n", file, line, cudaGetErrorString(error));
        exit(1);
    }
}

// The first argument, or `usual` without one.
inline int size_argument(int argc, char **argv, int usual, int most)
{
    char *end = nullptr;
    long size = argc > 1 ? strtol(argv[1], &end, 10) : usual;
    if ((end && *end) || size < 1 || size > most) {
        fprintf(stderr, "%s: the size must be a number from 1 to %d\n", argv[0], most);
        exit(2);
    }
    return static_cast<int>(size);
}

inline int blocks_for(int items, int items_per_block)
{
    return (items + items_per_block - 1) / items_per_block;
}

// A repeatable number from 0 to limit - 1.
inline int random_below(int limit)
{
    static unsigned state = 1;
    state = state * 1664525 + 1013904223;
    return static_cast<int>((state >> 8) % limit);
}

// An array on the host and its copy on the device, both zero at first.
template <typename T> struct Mirrored {
    T *host;
    T *device;
    size_t bytes;

    explicit Mirrored(size_t count) : bytes(count * sizeof(T))
    {
        host = static_cast<T *>(calloc(count, sizeof(T)));
        CHECK(host ? cudaMalloc(&device, bytes) : cudaErrorMemoryAllocation);
        CHECK(cudaMemset(device, 0, bytes));
    }
    Mirrored(const Mirrored &) = delete;
    ~Mirrored()
    {
        CHECK(cudaFree(device));
        free(host);
    }

    void upload()
    {
        CHECK(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
    }
    // Waits for the kernels before it, and reports a launch that failed.
    void download()
    {
        CHECK(cudaGetLastError());
        CHECK(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
    }
};

// Prints the outcome and returns the exit status.
inline int verdict(const char *name, int size, long wrong)
{
    if (wrong) {
        printf("%s %d: %ld wrong values\n", name, size, wrong);
    } else {
        printf("%s %d: right\n", name, size);
    }
    return wrong ? 1 : 0;
}
