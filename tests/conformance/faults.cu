// The errors that faulting kernels give. A fault ruins the context, so each case has a process.
// `faults NAME` runs one case.
#include <assert.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"

#define SHOW(call) printf("%s, then %s: %s\n", current, #call, cudaGetErrorName(call))

static const char *current;
static char *buffer;
__constant__ u32 table[4] = {1, 2, 3, 4};
__device__ u32 variable;

enum Space {
    GLOBAL,
    SHARED,
    LOCAL,
    CONSTANT,
    NOWHERE
};

// clang-format off
#define ACCESSES(X)                                                                                \
    X(LD_GLOBAL, "ld.volatile.global.u32 %0, [%1];") X(ST_GLOBAL, "st.global.u32 [%1], %0;")       \
    X(LD_GLOBAL_16, "ld.volatile.global.u16 %0, [%1];")                                            \
    X(LD_GLOBAL_V4, "{.reg .b32 x<3>; ld.volatile.global.v4.u32 {%0, x0, x1, x2}, [%1];}")         \
    X(LD_GLOBAL_NC, "ld.global.nc.u32 %0, [%1];") X(PREFETCH, "prefetch.global.L2 [%1];")          \
    X(ATOM_GLOBAL, "atom.global.add.u32 %0, [%1], 1;") X(RED_GLOBAL, "red.global.add.u32 [%1], 1;") \
    X(LD_SHARED, "ld.volatile.shared.u32 %0, [%1];") X(ST_SHARED, "st.shared.u32 [%1], %0;")       \
    X(ST_SHARED_V4, "st.shared.v4.u32 [%1], {%0, %0, %0, %0};")                                    \
    X(ATOM_SHARED, "atom.shared.add.u32 %0, [%1], 1;")                                             \
    X(LD_LOCAL, "ld.local.u32 %0, [%1];") X(ST_LOCAL, "st.local.u32 [%1], %0;")                    \
    X(LD_CONST, "ld.const.u32 %0, [%1];")                                                          \
    X(LD, "ld.volatile.u32 %0, [%1];") X(ST, "st.u32 [%1], %0;")                                   \
    X(ATOM, "atom.add.u32 %0, [%1], 1;") X(ATOM_F32, "atom.add.f32 %0, [%1], 1.0;")                \
    X(ATOM_CAS, "atom.cas.b32 %0, [%1], 0, 1;")
#define ENUMERATE(name, ptx) name,
#define PERFORM(name, ptx) case name: asm volatile(ptx : "+r"(value) : "l"(address) : "memory"); break;
enum Access { ACCESSES(ENUMERATE) };
// clang-format on

// Makes one access at an offset from the start of 256 bytes of the given space.
__global__ void touch(Access access, Space space, long long offset, char *global)
{
    __shared__ __align__(16) u32 shared[64];
    __align__(16) u32 local[64];
    local[offset & 63] = shared[offset & 63] = 0;
    const void *starts[] = {global, shared, local, table, nullptr};
    u64 address = (u64)starts[space];
    address = access >= LD        ? address
              : space == SHARED   ? __cvta_generic_to_shared(shared)
              : space == LOCAL    ? __cvta_generic_to_local(local)
              : space == CONSTANT ? __cvta_generic_to_constant(table)
                                  : address;
    address += offset;
    u32 value = 0;
    switch (access) {
        ACCESSES(PERFORM)
    }
    variable = value + local[offset & 63];
}

__global__ void touch_dynamic_shared(int index)
{
    extern __shared__ u32 dynamic[];
    ((volatile u32 *)dynamic)[index] = 1;
}

__global__ void trap()
{
    __trap();
}

__global__ void breakpoint()
{
    __brkpt();
}

__global__ void fail_assert(int limit)
{
    assert(threadIdx.x + blockIdx.y < limit && "too far");
}

__device__ __noinline__ u32 recurse(int depth, volatile u32 *above)
{
    volatile u32 frame[16];
    frame[depth % 16] = *above;
    return depth ? recurse(depth - 1, &frame[depth % 16]) ^ frame[depth % 16] : 0;
}

__global__ void descend(int depth)
{
    variable = recurse(depth, &variable);
}

__global__ void call(u64 target)
{
    variable = ((u32(*)(int, volatile u32 *))(target == 1 ? (u64)recurse : target))(0, &variable);
}

__global__ void divide(int a, int b)
{
    variable = a / b + a % b;
}

__global__ void barrier(int number, int threads)
{
    asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads));
}

__global__ void print_and_trap()
{
    printf("printf before a trap: shown\n");
    __trap();
}

static void touch(Access access, Space space, long long offset)
{
    touch<<<1, 1>>>(access, space, offset, buffer);
}

static void fault()
{
    touch(ST_GLOBAL, NOWHERE, 0);
}

static void calls_after_a_fault()
{
    cudaStream_t stream;
    cudaEvent_t event;
    cudaDeviceProp properties;
    cudaPointerAttributes attributes;
    size_t size;
    void *memory;
    int number;
    CUDA(cudaStreamCreate(&stream));
    CUDA(cudaEventCreate(&event));
    fault();
    SHOW(cudaStreamSynchronize(0));
    SHOW(cudaPeekAtLastError());
    SHOW(cudaGetLastError());
    SHOW((cudaGetLastError(), cudaGetLastError()));
    SHOW((divide<<<1, 1>>>(1, 1), cudaGetLastError()));
    SHOW(cudaGetDeviceCount(&number));
    SHOW(cudaGetDevice(&number));
    SHOW(cudaSetDevice(0));
    SHOW(cudaGetDeviceProperties(&properties, 0));
    SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 0));
    SHOW(cudaDeviceGetLimit(&size, cudaLimitStackSize));
    SHOW(cudaMemGetInfo(&size, &size));
    SHOW(cudaPointerGetAttributes(&attributes, buffer));
    SHOW(cudaMallocHost(&memory, 4));
    SHOW(cudaMallocManaged(&memory, 4));
    SHOW(cudaMemset(buffer, 0, 4));
    SHOW(cudaMemcpy(&number, buffer, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpyAsync(buffer, &number, 4, cudaMemcpyHostToDevice, stream));
    SHOW(cudaMemcpyToSymbol(variable, &number, 4));
    SHOW(cudaEventRecord(event, stream));
    SHOW(cudaEventQuery(event));
    SHOW(cudaStreamQuery(stream));
    SHOW(cudaStreamSynchronize(stream));
    SHOW(cudaEventDestroy(event));
    SHOW(cudaStreamDestroy(stream));
    SHOW(cudaStreamCreate(&stream));
    SHOW(cudaEventCreate(&event));
    SHOW(cudaFree(buffer));
    SHOW(cudaFree(nullptr));
}

static void reset_after_a_fault()
{
    fault();
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaDeviceReset());
    SHOW(cudaGetLastError());
    SHOW(cudaMalloc(&buffer, 256));
    touch(ST_GLOBAL, GLOBAL, 0);
}

static void calls_before_synchronising()
{
    void *memory;
    fault();
    usleep(300000);
    SHOW(cudaGetLastError());
    SHOW(cudaMalloc(&memory, 4));
    SHOW((divide<<<1, 1>>>(1, 1), cudaGetLastError()));
    SHOW(cudaStreamQuery(0));
}

static void wait_for_event()
{
    cudaEvent_t event;
    CUDA(cudaEventCreate(&event));
    fault();
    cudaEventRecord(event);
    SHOW(cudaEventSynchronize(event));
}

// Shows the messages of failed asserts, without the folder of this file and its line numbers.
static void show_asserts()
{
    FILE *log = tmpfile();
    dup2(fileno(log), STDERR_FILENO);
    fail_assert<<<dim3(1, 2), 3>>>(3);
    cudaDeviceSynchronize();
    rewind(log);
    for (char line[1024], rest[1024]; fgets(line, sizeof line, log);) {
        const char *file = strstr(line, "faults.cu:");
        if (file && strstr(line, "Assertion") && sscanf(file, "faults.cu:%*d%[^\n]", rest) == 1) {
            printf("assert's message: faults.cu:LINE%s\n", rest);
        }
    }
}

// clang-format off
#define CASE(name, ...) {name, [] { __VA_ARGS__; }}
#define TOUCH(access, space, offset) CASE(#access " " #space "+" #offset, touch(access, space, offset))
static const struct {
    const char *name;
    void (*run)();
} CASES[] = {
    TOUCH(LD_GLOBAL, GLOBAL, 0), TOUCH(LD_GLOBAL, NOWHERE, 0), TOUCH(ST_GLOBAL, NOWHERE, 0),
    TOUCH(LD_GLOBAL_NC, NOWHERE, 0), TOUCH(ATOM_GLOBAL, NOWHERE, 0), TOUCH(RED_GLOBAL, NOWHERE, 0),
    TOUCH(PREFETCH, NOWHERE, 1), TOUCH(LD, NOWHERE, 0), TOUCH(ST, NOWHERE, -4),
    TOUCH(LD_GLOBAL, NOWHERE, 1), TOUCH(ST_GLOBAL, GLOBAL, 0x10000000000),
    TOUCH(LD_GLOBAL, GLOBAL, 0x4000000000000000), TOUCH(ST_GLOBAL, GLOBAL, 256),
    TOUCH(ST_GLOBAL, GLOBAL, 0x10000), TOUCH(LD_GLOBAL, GLOBAL, 0x200000), TOUCH(LD_GLOBAL, GLOBAL, -4),
    TOUCH(LD_GLOBAL, GLOBAL, 2), TOUCH(ST_GLOBAL, GLOBAL, 1), TOUCH(LD_GLOBAL_16, GLOBAL, 1),
    TOUCH(LD_GLOBAL_V4, GLOBAL, 8), TOUCH(ATOM_GLOBAL, GLOBAL, 2), TOUCH(LD, GLOBAL, 2),

    TOUCH(LD_SHARED, SHARED, 2), TOUCH(ST_SHARED_V4, SHARED, 8), TOUCH(ATOM_SHARED, SHARED, 2),
    TOUCH(ST, SHARED, 2), TOUCH(LD_SHARED, SHARED, 252), TOUCH(LD_SHARED, SHARED, 256),
    TOUCH(ST_SHARED, SHARED, 256), TOUCH(ST_SHARED, SHARED, 1024), TOUCH(LD_SHARED, SHARED, 0x10000),
    TOUCH(ST_SHARED, SHARED, 0x100000), TOUCH(ATOM_SHARED, SHARED, 0x10000),
    TOUCH(ST, SHARED, 0x10000), TOUCH(LD_SHARED, SHARED, -4), TOUCH(LD_SHARED, SHARED, -2048),
    TOUCH(LD_SHARED, SHARED, 0x10002),
    CASE("dynamic shared, none given", touch_dynamic_shared<<<1, 1>>>(0)),
    CASE("dynamic shared, just past 4 bytes", touch_dynamic_shared<<<1, 1, 4>>>(1)),
    CASE("dynamic shared, 128 past 4 bytes", touch_dynamic_shared<<<1, 1, 4>>>(32)),

    TOUCH(LD_LOCAL, LOCAL, 2), TOUCH(ST, LOCAL, 1), TOUCH(ST_LOCAL, LOCAL, 252),
    TOUCH(LD_LOCAL, LOCAL, 320), TOUCH(LD_LOCAL, LOCAL, 0x1000), TOUCH(ST_LOCAL, LOCAL, 0x100000),
    TOUCH(LD_LOCAL, LOCAL, -64), TOUCH(LD_LOCAL, LOCAL, -0x10000), TOUCH(ST, LOCAL, -0x10000),
    TOUCH(ATOM, LOCAL, 0), TOUCH(ATOM_F32, LOCAL, 0), TOUCH(ATOM_CAS, LOCAL, 0),

    TOUCH(LD_CONST, CONSTANT, 2), TOUCH(LD_CONST, CONSTANT, 0x1000), TOUCH(LD_CONST, CONSTANT, 0x100000),
    TOUCH(LD, CONSTANT, 0), TOUCH(ST, CONSTANT, 0),

    CASE("load of malloc memory", touch(LD_GLOBAL, NOWHERE, (u64)malloc(4))),
    CASE("load of freed memory", void *freed; CUDA(cudaMalloc(&freed, 64 << 20));
         CUDA(cudaFree(freed)); touch(LD_GLOBAL, NOWHERE, (u64)freed)),
    CASE("trap", trap<<<2, 64>>>()), CASE("brkpt", breakpoint<<<1, 1>>>()),
    CASE("printf and trap", print_and_trap<<<1, 1>>>()), CASE("assert", show_asserts()),
    CASE("recursion of 4", descend<<<1, 1>>>(4)), CASE("recursion of 100", descend<<<1, 1>>>(100)),
    CASE("recursion of 100000", descend<<<1, 32>>>(100000)),
    CASE("recursion of 100 with 32 KiB", CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 32768));
         descend<<<1, 1>>>(100)),
    CASE("call of a function", call<<<1, 1>>>(1)), CASE("call of an odd address", call<<<1, 1>>>(0x123457)),
    CASE("call of an unmapped address", call<<<1, 1>>>(0x12345600)),
    CASE("call of null", call<<<1, 1>>>(0)), CASE("call of data", call<<<1, 1>>>((u64)buffer)),
    CASE("division by zero", divide<<<1, 1>>>(1, 0)),
    CASE("barrier 16", barrier<<<1, 32>>>(16, 32)),

    CASE("fault and sync", calls_after_a_fault()), CASE("fault and reset", reset_after_a_fault()),
    CASE("fault and pause", calls_before_synchronising()), CASE("fault and event", wait_for_event()),
    CASE("fault and copy", int word; fault(); SHOW(cudaMemcpy(&word, buffer, 4, cudaMemcpyDeviceToHost))),
    CASE("fault and free", fault(); SHOW(cudaFree(buffer))),
};
// clang-format on

// What NVIDIA's manuals promise. The record decides the other cases.
static const struct {
    const char *name;
    cudaError_t error;
} DOCUMENTED[] = {
    {"LD_GLOBAL GLOBAL+0", cudaSuccess},
    {"LD_SHARED SHARED+252", cudaSuccess},
    {"ST_LOCAL LOCAL+252", cudaSuccess},
    {"LD CONSTANT+0", cudaSuccess},
    {"recursion of 4", cudaSuccess},
    {"recursion of 100 with 32 KiB", cudaSuccess},
    {"call of a function", cudaSuccess},
    {"division by zero", cudaSuccess},
    {"LD_GLOBAL NOWHERE+0", cudaErrorIllegalAddress},
    {"ST_GLOBAL NOWHERE+0", cudaErrorIllegalAddress},
    {"ATOM_GLOBAL NOWHERE+0", cudaErrorIllegalAddress},
    {"LD NOWHERE+0", cudaErrorIllegalAddress},
    {"ST_GLOBAL GLOBAL+0x10000000000", cudaErrorIllegalAddress},
    {"ST_SHARED SHARED+0x100000", cudaErrorIllegalAddress},
    {"load of freed memory", cudaErrorIllegalAddress},
    {"fault and sync", cudaErrorIllegalAddress},
    {"LD_GLOBAL GLOBAL+2", cudaErrorMisalignedAddress},
    {"ST_GLOBAL GLOBAL+1", cudaErrorMisalignedAddress},
    {"LD_GLOBAL_V4 GLOBAL+8", cudaErrorMisalignedAddress},
    {"LD_SHARED SHARED+2", cudaErrorMisalignedAddress},
    {"LD_LOCAL LOCAL+2", cudaErrorMisalignedAddress},
    {"ATOM LOCAL+0", cudaErrorInvalidAddressSpace},
    {"assert", cudaErrorAssert},
};

static int run_case(int number)
{
    alarm(30);
    current = CASES[number].name;
    CUDA(cudaMalloc(&buffer, 256));
    CUDA(cudaMemset(buffer, 0, 256));
    CASES[number].run();
    cudaError_t error = cudaDeviceSynchronize();
    bool sticky = error && cudaMalloc(&buffer, 256) == error;
    printf("%s: %s%s\n", current, cudaGetErrorName(error), sticky ? ", sticky" : "");
    for (auto promise : DOCUMENTED) {
        if (!strcmp(promise.name, current)) {
            CHECK_EQUAL(error, promise.error);
            CHECK_EQUAL(sticky, error != cudaSuccess);
        }
    }
    return failures != 0;
}

// Several at a time, since a real card takes long to make a context.
static const int TOGETHER = 4;

static void run_cases(int first, int count)
{
    FILE *logs[TOGETHER];
    pid_t children[TOGETHER];
    for (int i = 0; i < count; i++) {
        logs[i] = tmpfile();
        fflush(stdout);
        if ((children[i] = fork()) == 0) {
            dup2(fileno(logs[i]), STDOUT_FILENO);
            exit(run_case(first + i));
        }
    }
    for (int i = 0, status; i < count; i++) {
        if (waitpid(children[i], &status, 0) < 0 || status != 0) {
            fprintf(stderr, "FAILED %s: the process ended with %#x\n", CASES[first + i].name,
                    status);
            failures++;
        }
        rewind(logs[i]);
        for (int c; (c = getc(logs[i])) != EOF;) {
            putchar(c);
        }
        fclose(logs[i]);
    }
}

int main(int argc, char **argv)
{
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        if (argc > 1 && !strcmp(argv[1], CASES[i].name)) {
            return run_case(i);
        }
        if (argc == 1 && i % TOGETHER == 0) {
            run_cases(i, min(TOGETHER, COUNT_OF(CASES) - i));
        }
    }
    if (argc > 1) {
        fprintf(stderr, "no case is named %s\n", argv[1]);
        return 2;
    }
    return failures != 0;
}
