// Control flow and calls. Each function runs on the device, in divergent warps, and on the host.
#include <new>

#include "support/check.h"

#define BOTH __host__ __device__
#define CALLED __host__ __device__ __noinline__

BOTH u32 nested_loops(u32 x)
{
    u32 sum = 0;
    for (u32 i = 0; i < x % 7; i++) {
        if ((x >> i & 3) == 1) {
            continue;
        }
        for (u32 j = i; j < 9; j++) {
            if ((x + j) % 11 == 0) {
                break;
            }
            if ((x ^ sum) % 53 == 0) {
                return ~sum;
            }
            sum = sum * 31 + j;
        }
    }
    return sum;
}

// The counter is the same in all lanes inside the loop, and differs after it.
BOTH u32 counter_after_loop(u32 x)
{
    u32 steps = 0;
    for (x = x % 1000 + 1; x != 1; steps++) {
        x = x & 1 ? 3 * x + 1 : x / 2;
    }
    return steps;
}

// clang-format off
BOTH u32 switches(u32 x)
{
    for (int round = 0; round < 5; round++) {
        switch (x % 13) {
        case 0: x += 7; break;
        case 1: x *= 3;
        case 2: x ^= 0x55; break;
        case 3: continue;
        case 4: return x + round;
        case 5: case 6: x = x / 5 + 1; break;
        case 7: x = x << 3 | x >> 29; break;
        case 8: while (x % 4) { x += 3; } break;
        case 9: x -= 1000;
        case 11: x = ~x; break;
        default: x++;
        }
        switch (x & 0x1011) {
        case 0x1000: x += 9; break;
        case 0x11: x *= x; break;
        }
    }
    return x;
}

// A loop with three ways in.
BOTH u32 irreducible(u32 x)
{
    int left = x % 9;
    if (x & 16) { goto second; }
    if (x & 32) { goto third; }
first:
    x = x * 5 + 1;
    if (x & 64) { goto third; }
second:
    x ^= x >> 3;
    if (--left < 0) { return x; }
third:
    x += 77;
    if (--left < 0) { return ~x; }
    if (x & 4) { goto first; }
    goto second;
}

BOTH u32 duffs_device(u32 x)
{
    int rounds = x % 5 + 1;
    switch (x >> 3 & 3) {
    case 0: do { x = x * 3 + 1;
    case 3:      x ^= x >> 5;
    case 2:      x += rounds;
    case 1:      x = ~x;
            } while (--rounds);
    }
    return x;
}

BOTH u32 branch_table(u32 x)
{
#ifdef __CUDA_ARCH__
    asm("{targets: .branchtargets A, B, C, A;\n brx.idx %1, targets;\n"
        "A: add.u32 %0, %0, 1; bra DONE;\n B: mul.lo.u32 %0, %0, 3;\n C: not.b32 %0, %0;\n DONE:}"
        : "+r"(x) : "r"(x % 4));
    return x;
#else
    return x % 4 == 1 ? ~(x * 3) : x % 4 == 2 ? ~x : x + 1;
#endif
}
// clang-format on

// Values that trade places each time round.
BOTH u32 rotating_values(u32 x)
{
    u32 a = 1, b = x, c = 7, previous = 0;
    for (u32 i = 0; i < x % 10; i++) {
        previous = a;
        a = b;
        b = c;
        c = previous + (i & 1);
    }
    return a + 3 * b + 5 * c + 7 * previous;
}

struct Mixed {
    signed char small;
    double real;
    u16 halves[3];
    bool flag;
    float4 vector;
};

CALLED Mixed changed(signed char step, Mixed mixed, u64 wide, short index)
{
    mixed.small += step;
    mixed.real *= 2;
    mixed.halves[index + 2] += wide >> 40;
    mixed.flag = !mixed.flag;
    mixed.vector.w = mixed.vector.x + step;
    return mixed;
}

CALLED signed char narrowed(u32 x, u32 *through)
{
    *through += 5;
    return x;
}

BOTH u32 struct_arguments(u32 x)
{
    Mixed before = {(signed char)x, x % 100 + 0.5, {1, 2, 3}, x % 2 == 0, {200, 0, 0, 0}};
    Mixed after = x % 3 ? changed(-9, before, (u64)x << 38, -(short)(x % 3)) : before;
    u32 local = x;
    int narrow = narrowed(x, &local);
    return after.small + (u32)after.real + after.halves[0] + 3 * after.halves[1] + after.flag +
           (u32)after.vector.w + before.halves[1] + narrow + local;
}

CALLED u32 fibonacci(u32 n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

CALLED u32 pong(u32 n, u32 *outer);

CALLED u32 ping(u32 n, u32 *outer)
{
    u32 frame[3] = {n, n * n, *outer};
    u32 inner = n ? pong(n - 1, &frame[n % 3]) : 1;
    return inner * 3 + frame[0] + frame[1] + frame[2];
}

CALLED u32 pong(u32 n, u32 *outer)
{
    *outer += n;
    return n % 4 == 3 ? n : ping(n, outer) ^ *outer;
}

BOTH u32 recursion(u32 x)
{
    return fibonacci(x % 10) + ping(x % 7, &x);
}

typedef u32 (*Function)(u32);
__device__ Function device_functions[] = {nested_loops, switches, irreducible, rotating_values};

CALLED u32 twice(Function function, u32 x)
{
    return function(function(x));
}

BOTH u32 function_pointers(u32 x)
{
#ifdef __CUDA_ARCH__
    const Function *functions = device_functions;
#else
    const Function functions[] = {nested_loops, switches, irreducible, rotating_values};
#endif
    return twice(functions[x % 4], x) + (functions[x / 4 % 4] == switches);
}

struct Shape {
    u32 size;
    BOTH virtual u32 area() const = 0;
    BOTH virtual u32 corners() const
    {
        return 0;
    }
};

struct Tagged {
    u32 tag = 11;
    BOTH virtual u32 label(u32 x) = 0;
};

struct Disc : Shape {
    BOTH u32 area() const override
    {
        return 3 * size * size;
    }
};

struct Square : Tagged, Shape {
    BOTH u32 area() const override
    {
        return size * size + tag;
    }
    BOTH u32 corners() const override
    {
        return 4;
    }
    BOTH u32 label(u32 x) override
    {
        return tag += x;
    }
};

CALLED u32 measure(Shape *shape, Tagged *tagged)
{
    u32 label = tagged->label(shape->corners());
    return shape->area() + label;
}

BOTH u32 virtual_calls(u32 x)
{
    Disc disc;
    Square square;
    disc.size = square.size = x % 50;
    return measure(x % 3 ? (Shape *)&disc : &square, &square);
}

enum {
    THREADS = 3 * 83
};

// Neighbouring lanes differ in the first block, go in eights in the second and agree in the third.
BOTH u32 input(int id)
{
    return (id < 83 ? id : id < 166 ? id / 8 : 200) * 2654435761u >> 7;
}

// clang-format off
#define FUNCTIONS(X)                                                                               \
    X(nested_loops) X(counter_after_loop) X(switches) X(irreducible) X(duffs_device)               \
    X(branch_table) X(rotating_values) X(struct_arguments) X(recursion) X(function_pointers)       \
    X(virtual_calls)
// clang-format on

template <Function function> __global__ void apply(u32 *out)
{
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    out[id] = function(input(id));
}

#define TEST(function)                                \
    static void test_##function(u32 *out)             \
    {                                                 \
        apply<function><<<3, 83>>>(out);              \
        FINISH();                                     \
        CHECK_EACH(out, THREADS, function(input(i))); \
    }
FUNCTIONS(TEST)

__device__ __noinline__ void exit_if(bool leave)
{
    if (leave) {
        asm volatile("exit;");
    }
}

__global__ void leave_early(u32 *out)
{
    for (u32 round = 0; round < 6; round++) {
        out[threadIdx.x] = round;
        exit_if(threadIdx.x % 8 == round);
    }
    out[threadIdx.x] = 99;
}

__global__ void apply_given(Function function, u32 *out)
{
    out[threadIdx.x] = function(input(threadIdx.x));
}

__global__ void construct(Square *square)
{
    (new (square) Square)->size = 6;
}

__global__ void use_constructed(Square *square, u32 *out)
{
    *out = measure(square, square);
}

// Function pointers and objects outlive the kernel that made them.
static void test_stored_pointers(u32 *out)
{
    Function function;
    CUDA(cudaMemcpyFromSymbol(&function, device_functions, sizeof function, sizeof function));
    apply_given<<<1, 64>>>(function, out);
    FINISH();
    CHECK_EACH(out, 64, switches(input(i)));
    Square *square = managed<Square>(1);
    construct<<<1, 1>>>(square);
    use_constructed<<<1, 1>>>(square, out);
    FINISH();
    CHECK_EQUAL(*out, 36 + 15 + 15);
}

int main()
{
    u32 *out = managed<u32>(THREADS);
    CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 8192));
#define RUN(function) test_##function(out);
    FUNCTIONS(RUN)
    leave_early<<<1, 70>>>(out);
    FINISH();
    CHECK_EACH(out, 70, i % 8 < 6 ? i % 8 : 99);
    test_stored_pointers(out);
    return failures != 0;
}
