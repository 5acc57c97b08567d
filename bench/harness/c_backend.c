/* The kernels without barriers, as C loops: built once scalar, and once vectorised with OpenMP. */
#include "backend.h"

#include "../kernels/collatz.cl"
#include "../kernels/gather.cl"
#include "../kernels/grey.cl"
#include "../kernels/hash.cl"
#include "../kernels/mandelbrot.cl"
#include "../kernels/matmul.cl"
#include "../kernels/orbit.cl"
#include "../kernels/saxpy.cl"
#include "../kernels/scale4.cl"
#include "../kernels/search.cl"
#include "../kernels/spmv.cl"
#include "../kernels/stencil.cl"
#include "../kernels/vadd.cl"
#include "../kernels/waves.cl"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef _OPENMP
#define ON_ALL_CORES _Pragma("omp parallel for")
#else
#define ON_ALL_CORES
#endif

/* The loops that a C programmer would write: over items, with no blocks and no grid stride. */
#define LINE(name, ...)                                                                           \
    static void loop_##name(void **buffers, int n)                                                \
    {                                                                                             \
        void *a = buffers[0], *b = buffers[1], *c = buffers[2], *d = buffers[3], *e = buffers[4]; \
        (void)b, (void)c, (void)d, (void)e;                                                       \
        ON_ALL_CORES for (int x = 0; x < n; x++)                                                  \
        {                                                                                         \
            name((Thread){x, 0, n}, __VA_ARGS__, n);                                              \
        }                                                                                         \
    }
#define SQUARE(name, ...)                                       \
    static void loop_##name(void **buffers, int n)              \
    {                                                           \
        void *a = buffers[0], *b = buffers[1], *c = buffers[2]; \
        (void)b, (void)c;                                       \
        ON_ALL_CORES for (int y = 0; y < n; y++)                \
        {                                                       \
            for (int x = 0; x < n; x++) {                       \
                name((Thread){x, y, n}, __VA_ARGS__, n);        \
            }                                                   \
        }                                                       \
    }

LINE(collatz, a)
LINE(gather, a, b, c)
LINE(hash, a)
LINE(orbit, a, b)
LINE(saxpy, a, b, c)
LINE(scale4, a, b)
LINE(search, a, b, c)
LINE(spmv, a, b, c, d, e)
LINE(vadd, a, b, c)
LINE(waves, a, b)
SQUARE(grey, a, b)
SQUARE(mandelbrot, a)
SQUARE(matmul, a, b, c)
SQUARE(stencil, a, b)

#define ENTRY(name) {#name, loop_##name}

static const struct {
    const char *name;
    void (*run)(void **buffers, int n);
} loops[] = {
    ENTRY(collatz), ENTRY(gather),  ENTRY(grey),  ENTRY(hash),   ENTRY(mandelbrot),
    ENTRY(matmul),  ENTRY(orbit),   ENTRY(saxpy), ENTRY(scale4), ENTRY(search),
    ENTRY(spmv),    ENTRY(stencil), ENTRY(vadd),  ENTRY(waves),
};

static size_t chosen;
static void **bound_buffers;
static int bound_n;

void backend_open(const Case *test)
{
    while (strcmp(loops[chosen].name, test->name) != 0) {
        if (++chosen == sizeof loops / sizeof *loops) {
            exit(EXIT_NO_SUCH_KERNEL);
        }
    }
}

/* With huge pages, which glassgpu's memory has too. */
void *backend_allocate(size_t size)
{
    void *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED) {
        exit(1);
    }
    madvise(buffer, size, MADV_HUGEPAGE);
    return buffer;
}

void backend_write(void *buffer, const void *bytes, size_t size)
{
    memcpy(buffer, bytes, size);
}

void backend_read(void *buffer, void *bytes, size_t size)
{
    memcpy(bytes, buffer, size);
}

void backend_bind(const Case *test, void **buffers, int buffer_count)
{
    (void)buffer_count;
    bound_buffers = buffers;
    bound_n = test->n;
}

void backend_launch(void)
{
    loops[chosen].run(bound_buffers, bound_n);
}

void backend_wait(void)
{
}
