// Forms for atomics. Each thread has a cell of its own, which holds a before and q after.
#pragma once
#include "form_table.cuh"

#ifdef __CUDA_ARCH__
#define PREPARE_CELLS() prepare_cells()
#else
#define PREPARE_CELLS()
#endif

__device__ u64 global_cells[MAX_CASES];

static __device__ __forceinline__ void prepare_cells()
{
    __shared__ u64 shared_cells[BLOCK_SIZE];
    asm volatile(".reg .b64 in_global, in_shared, to_global, to_shared;"
                 "mov.b64 to_global, %0; cvta.to.global.u64 in_global, %0;"
                 "mov.b64 to_shared, %1; cvta.to.shared.u64 in_shared, %1;" ::"l"(
                     &global_cells[blockIdx.x * BLOCK_SIZE + threadIdx.x]),
                 "l"(&shared_cells[threadIdx.x]));
}

// clang-format off
#define AROUND(space, cell, K, ptx)                                                                \
    "st.volatile" space ".b" WIDTH_##K " [" cell "]," REG(a, K) ";" ptx                            \
    "; ld.volatile" space ".b" WIDTH_##K " " REG(q, K) ", [" cell "]"
#define ATOM_AT(space, cell, note, op, K, stored)                                                  \
    FORM("atom" space op note,                                                                     \
         AROUND(space, cell, K, "atom" space op " " REG(r, K) ", [" cell "]," REG(b, K)),          \
         Expected(a, stored), K, K, K, K)
#define RED_AT(space, cell, note, op, K, stored)                                                   \
    FORM("red" space op note, AROUND(space, cell, K, "red" space op " [" cell "]," REG(b, K)),     \
         Expected(0, stored), NONE, K, K, K)
#define CAS_AT(space, cell, note, op, K, stored)                                                   \
    FORM("atom" space op note, AROUND(space, cell, K,                                              \
         "atom" space op " " REG(r, K) ", [" cell "]," REG(b, K) "," REG(c, K)),                   \
         Expected(a, stored), K, K, K, K, K)
#define IN_GLOBAL(AT, ...)                                                                         \
    AT(".global", "in_global", "", __VA_ARGS__) AT("", "to_global", " to global", __VA_ARGS__)
#define IN_SHARED(AT, ...)                                                                         \
    AT(".shared", "in_shared", "", __VA_ARGS__) AT("", "to_shared", " to shared", __VA_ARGS__)
#define EVERYWHERE(AT, ...) IN_GLOBAL(AT, __VA_ARGS__) IN_SHARED(AT, __VA_ARGS__)
// clang-format on
