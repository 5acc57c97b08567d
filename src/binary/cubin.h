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

/*
 * Counts the PTX modules that -lineinfo or -G left inside (several after linking) and gives the
 * first. Its lines end in NUL, and it has no comments or source positions.
 */
unsigned cubin_ptx(const Cubin *cubin, CubinSection *first);

/* The note that holds the options given to ptxas, among other strings. May be empty. */
CubinSection cubin_tool_note(const Cubin *cubin);

/* 0 if the cubin has no such kernel. */
unsigned cubin_kernel_registers(const Cubin *cubin, const char *kernel);
