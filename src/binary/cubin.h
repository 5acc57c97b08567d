/* The ELF files that ptxas and nvlink write. */
#pragma once

#include "base/error.h"

typedef struct Cubin Cubin;

/* Borrows `bytes`. With a `size` of SIZE_MAX the file's own tables say where it ends. */
Cubin *cubin_open(const void *bytes, size_t size, GError **error);
void cubin_close(Cubin *cubin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cubin, cubin_close)

/* Points into the cubin. */
typedef struct {
    const char *bytes;
    size_t size;
} CubinSection;

typedef struct {
    CubinSection text; /* its lines end in NUL, and it has no comments or source positions */
    CubinSection note; /* the options given to ptxas, among other strings; may be empty */
} CubinModule;

/* The CubinModules that -lineinfo or -G left inside: several after linking. */
GArray *cubin_modules(const Cubin *cubin);

/* Up to the end of its last section or of their table. */
size_t cubin_size(const Cubin *cubin);

/* 0 if the cubin has no such kernel. */
unsigned cubin_kernel_registers(const Cubin *cubin, const char *kernel);
