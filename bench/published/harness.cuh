// What the programs of run_profile.py share. They run under --time-only, and check no results.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/prctl.h>

template <typename T> T *allocate(size_t count)
{
    T *memory = nullptr;
    if (cudaMalloc(&memory, count * sizeof(T)) != cudaSuccess) {
        fprintf(stderr, "no device memory for %zu elements\n", count);
        exit(1);
    }
    return memory;
}

struct Case {
    const char *name;
    void (*run)(long first, long second);
};

// The command line is a case's name and its two numbers, any number of times.
template <size_t COUNT> int run_cases(const Case (&cases)[COUNT], int argc, char **argv)
{
    // A sample touches a little of every part of its arrays, and huge pages would commit them all.
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (int a = 1; a + 2 < argc; a += 3) {
        for (const Case &known : cases) {
            if (strcmp(known.name, argv[a]) == 0) {
                known.run(atol(argv[a + 1]), atol(argv[a + 2]));
            }
        }
    }
    return cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess;
}
