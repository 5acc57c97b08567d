/* What runs the kernels: CUDA, OpenCL or C. Any failure ends the program. */
#pragma once

#include "cases.h"

/* The status of a backend that has no form of the kernel. */
enum {
    EXIT_NO_SUCH_KERNEL = 77
};

void backend_open(const Case *test);
void *backend_allocate(size_t size);
void backend_write(void *buffer, const void *bytes, size_t size);
void backend_read(void *buffer, void *bytes, size_t size);

/* Sets what each later launch does. Both arguments must stay alive. */
void backend_bind(const Case *test, void **buffers, int buffer_count);
void backend_launch(void);
void backend_wait(void);
