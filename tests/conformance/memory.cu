// Loads and stores in every state space, with generic and vector forms, and contended atomics.
#include "support/check.h"

__host__ __device__ constexpr u8 byte_at(int i)
{
    return 0x81 + 37 * i;
}

struct alignas(16) Bytes {
    u8 at[64];
};

__host__ __device__ constexpr Bytes pattern()
{
    Bytes bytes = {};
    for (int i = 0; i < 64; i++) {
        bytes.at[i] = byte_at(i);
    }
    return bytes;
}

__device__ Bytes global_bytes = pattern();
__constant__ Bytes constant_bytes = pattern();

template <class T> static long long value_at(int offset)
{
    Bytes bytes = pattern();
    T value;
    memcpy(&value, bytes.at + offset, sizeof value);
    return value;
}

enum {
    LOADS = 14
};

// clang-format off
#define LOAD(ptx)                                                                                  \
    asm volatile("{.reg .b16 h<4>; .reg .b32 w<4>; .reg .b64 d;" ptx ";}"                          \
                 : "=l"(*out++) : "l"(address) : "memory");
#define LOAD_EVERY_TYPE(ld, where)                                                                 \
    {                                                                                              \
        u64 address = (u64)(where);                                                                \
        LOAD(ld ".u8 %0, [%1+1]") LOAD(ld ".s8 %0, [%1+1]") LOAD(ld ".u16 %0, [%1+2]")             \
        LOAD(ld ".s16 %0, [%1+2]") LOAD(ld ".u32 %0, [%1+4]") LOAD(ld ".s32 %0, [%1+4]")           \
        LOAD(ld ".f64 %0, [%1+8]") LOAD(ld ".s8 h0, [%1+-1]; cvt.u64.u16 %0, h0")                  \
        LOAD(ld ".v4.s8 {h0, h1, h2, h3}, [%1+4]; cvt.s64.s16 %0, h2")                             \
        LOAD(ld ".v2.u16 {h0, h1}, [%1+4]; cvt.u64.u16 %0, h1")                                    \
        LOAD(ld ".v4.b16 {h0, h1, h2, h3}, [%1+8]; mov.b64 %0, {h0, h1, h2, h3}")                  \
        LOAD(ld ".v2.f32 {w0, w1}, [%1+8]; mov.b64 %0, {w0, w1}")                                  \
        LOAD(ld ".v4.u32 {w0, w1, w2, w3}, [%1]; mov.b64 %0, {w1, w2}")                            \
        LOAD(ld ".v2.u64 {d, %0}, [%1+-16]")                                                       \
    }
// clang-format on

enum {
    LOAD_PLACES = 12
};

__global__ void load_everywhere(long long *out, int stride, const __grid_constant__ Bytes parameter)
{
    __shared__ Bytes shared;
    Bytes local = parameter;
    shared.at[threadIdx.x] = byte_at(threadIdx.x);
    __syncthreads();
    int start = 16 + threadIdx.x % 3 * stride;
    out += threadIdx.x * LOADS * LOAD_PLACES;
    LOAD_EVERY_TYPE("ld.global", __cvta_generic_to_global(global_bytes.at + start));
    LOAD_EVERY_TYPE("ld.global.nc", __cvta_generic_to_global(global_bytes.at + start));
    LOAD_EVERY_TYPE("ld.global.cg.L2::128B", __cvta_generic_to_global(global_bytes.at + start));
    LOAD_EVERY_TYPE("ld.shared", __cvta_generic_to_shared(shared.at + start));
    LOAD_EVERY_TYPE("ld.local", __cvta_generic_to_local(local.at + start));
    LOAD_EVERY_TYPE("ld.const", __cvta_generic_to_constant(constant_bytes.at + start));
    const u8 *spaces[] = {global_bytes.at, shared.at, local.at, constant_bytes.at, parameter.at};
#pragma unroll 1
    for (int i = 0; i < 5; i++) {
        LOAD_EVERY_TYPE("ld", spaces[i] + start);
    }
    LOAD_EVERY_TYPE("ld", spaces[threadIdx.x % 5] + start);
}

static long long expected_load(int load, int start)
{
    const long long values[LOADS] = {
        value_at<u8>(start + 1),          value_at<signed char>(start + 1),
        value_at<u16>(start + 2),         value_at<short>(start + 2),
        value_at<u32>(start + 4),         value_at<int>(start + 4),
        value_at<u64>(start + 8),         (u16)value_at<signed char>(start - 1),
        value_at<signed char>(start + 6), value_at<u16>(start + 6),
        value_at<u64>(start + 8),         value_at<u64>(start + 8),
        value_at<u64>(start + 4),         value_at<u64>(start - 8)};
    return values[load];
}

static void test_loads()
{
    const int each = LOADS * LOAD_PLACES;
    long long *out = managed<long long>(64 * each);
    for (int stride : {0, 16}) {
        load_everywhere<<<1, 64>>>(out, stride, pattern());
        FINISH();
        CHECK_EACH(out, 64 * each, expected_load(i % LOADS, 16 + i / each % 3 * stride));
    }
}

// Writes the pattern's first 56 bytes, from registers that are wider than the stores.
#define STORE_EVERY_TYPE(st, where)                                                              \
    asm volatile(st ".v2.u64 [%0], {%1, %2};" st ".v4.b32 [%0+16], {%3, %4, %5, %6};" st         \
                    ".v4.u8 [%0+32], {%7, %8, %9, %10};" st ".u32 [%0+36], %11;" st              \
                    ".u16 [%0+40], %12;" st ".s8 [%0+42], %13;" st ".b8 [%0+43], %14;" st        \
                    ".v2.u16 [%0+44], {%15, %16};" st ".f64 [%0+48], %17;" ::"l"((u64)(where)),  \
                 "l"(from(0)), "l"(from(8)), "r"((u32)from(16)), "r"((u32)from(20)),             \
                 "r"((u32)from(24)), "r"((u32)from(28)), "h"((u16)from(32)), "h"((u16)from(33)), \
                 "h"((u16)from(34)), "h"((u16)from(35)), "l"(from(36)), "r"((u32)from(40)),      \
                 "r"((u32)from(42)), "h"((u16)from(43)), "h"((u16)from(44)), "h"((u16)from(46)), \
                 "l"(from(48))                                                                   \
                 : "memory")

__device__ constexpr u64 from(int offset)
{
    u64 value = 0;
    for (int i = 0; i < 8; i++) {
        value |= (u64)byte_at(offset + i) << 8 * i;
    }
    return value;
}

__global__ void store_everywhere(Bytes *out)
{
    __shared__ Bytes shared[32];
    Bytes local = {};
    shared[threadIdx.x] = {};
    out += 4 * threadIdx.x;
    STORE_EVERY_TYPE("st.global", __cvta_generic_to_global(out));
    STORE_EVERY_TYPE("st.shared", __cvta_generic_to_shared(&shared[threadIdx.x]));
    STORE_EVERY_TYPE("st.local", __cvta_generic_to_local(&local));
    out[1] = shared[threadIdx.x];
    out[2] = local;
    local = shared[threadIdx.x] = {};
    Bytes *spaces[] = {&out[3], &shared[threadIdx.x], &local};
    STORE_EVERY_TYPE("st", spaces[threadIdx.x % 3]);
    out[3] = *spaces[threadIdx.x % 3];
}

static void test_stores()
{
    u8 *out = managed<u8>(32 * 4 * sizeof(Bytes));
    store_everywhere<<<1, 32>>>((Bytes *)out);
    FINISH();
    CHECK_EACH(out, 32 * 4 * 64, i % 64 < 56 ? byte_at(i % 64) : 0);
}

__device__ __noinline__ int classify(const void *pointer)
{
    return __isGlobal(pointer) | __isShared(pointer) << 1 | __isLocal(pointer) << 2 |
           __isConstant(pointer) << 3;
}

__global__ void classify_spaces(int *out)
{
    __shared__ int shared;
    int local = 0;
    const void *spaces[] = {out, &shared, &local, &constant_bytes};
    const void *again[] = {__cvta_global_to_generic(__cvta_generic_to_global(out)),
                           __cvta_shared_to_generic((u32)__cvta_generic_to_shared(&shared)),
                           __cvta_local_to_generic(__cvta_generic_to_local(&local)),
                           __cvta_constant_to_generic(__cvta_generic_to_constant(&constant_bytes))};
    out[threadIdx.x] = classify(spaces[threadIdx.x]);
    out[4 + threadIdx.x] = spaces[threadIdx.x] == again[threadIdx.x];
}

static void test_spaces()
{
    int *out = managed<int>(8);
    classify_spaces<<<1, 4>>>(out);
    FINISH();
    CHECK_EACH(out, 4, 1 << i);
    CHECK_EACH(out + 4, 4, 1);
}

__device__ int numbers[2][3] = {{1, 2}, {4, 5, 6}}, zeroed[5];
__device__ int *const links[] = {&numbers[1][1], zeroed + 2};
__constant__ struct {
    char tag;
    double weight;
    const char *text;
    const int *link;
} record = {'x', -2.5, "hello", &numbers[0][1]};
__managed__ short both_sides = -7;

__global__ void read_initialisers(int *out, int one)
{
    static int calls = 40;
    const int values[] = {
        numbers[0][one + 1], *links[one - 1], *links[one],  record.tag, (int)(record.weight * 2),
        record.text[one],    *record.link,    both_sides++, ++calls};
    memcpy(out, values, sizeof values);
}

static void test_initialisers()
{
    int *out = managed<int>(9);
    read_initialisers<<<1, 1>>>(out, 1);
    read_initialisers<<<1, 1>>>(out, 1);
    FINISH();
    const int expected[] = {0, 5, 0, 'x', -5, 'e', 2, -6, 42};
    CHECK_EACH(out, 9, expected[i]);
    CHECK_EQUAL(both_sides, -5);
}

extern __shared__ __align__(16) int dynamic_words[];
extern __shared__ u16 dynamic_halves[];

// All dynamic arrays start at one address, clear of the static ones; blocks share neither.
__global__ void mix_shared(int *out)
{
    __shared__ u8 odd_size[67];
    odd_size[threadIdx.x] = blockIdx.x;
    dynamic_words[threadIdx.x] = threadIdx.x << 16 | blockIdx.x;
    __syncthreads();
    int other = 63 - threadIdx.x;
    out[blockIdx.x * 64 + threadIdx.x] = dynamic_halves[2 * other + 1] + 100 * odd_size[other] +
                                         dynamic_halves[2 * other] + (u64)dynamic_words % 16;
}

__global__ void use_local_array(u32 *out, int step)
{
    u32 array[300];
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = 0; i < 300; i++) {
        array[i * step % 300] = id * 1000 + i;
    }
    __syncthreads();
    out[id] = array[id % 300 * step % 300];
}

static void test_private_memory()
{
    int *out = managed<int>(640);
    mix_shared<<<10, 64, 256>>>(out);
    FINISH();
    CHECK_EACH(out, 640, 63 - i % 64 + 101 * (i / 64));
    use_local_array<<<4, 100>>>((u32 *)out, 7);
    FINISH();
    CHECK_EACH(out, 400, i * 1000 + i % 300);
}

struct Large {
    short values[1500];
};

__global__ void take_parameters(long long *out, signed char a, double b, u16 c, float4 d, bool e,
                                Large large)
{
    large.values[threadIdx.x] += 1;
    out[threadIdx.x] = a + (int)b + c + (int)d.w + e + large.values[threadIdx.x * threadIdx.x];
}

static void test_parameters()
{
    long long *out = managed<long long>(32);
    Large large;
    for (int i = 0; i < 1500; i++) {
        large.values[i] = -i;
    }
    take_parameters<<<1, 32>>>(out, -3, 1e6, 65535, {1, 2, 3, 400}, true, large);
    FINISH();
    CHECK_EACH(out, 32, -3 + 1000000 + 65535 + 400 + 1 - i * i + (i < 2));
}

struct Totals {
    u32 tickets, wrapped, by_cas, holders[4000];
    u64 wide;
    int lowest;
    float halves;
    double quarters;
    u32 bins[7];
};

__global__ void contend(Totals *totals)
{
    __shared__ u32 bins[7];
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    bins[threadIdx.x % 7] = 0;
    __syncthreads();
    totals->holders[atomicAdd(&totals->tickets, 1)]++;
    atomicInc(&totals->wrapped, 122);
    atomicAdd(&totals->wide, 0x80000000ull);
    atomicMin(&totals->lowest, -id);
    atomicAdd(&totals->halves, 0.5f);
    atomicAdd(&totals->quarters, 0.25);
    atomicAdd(&bins[id % 7], 1);
    for (u32 seen = 0, old; id % 8 == 0; seen = old) {
        if ((old = atomicCAS(&totals->by_cas, seen, seen + 3)) == seen) {
            break;
        }
    }
    __syncthreads();
    if (threadIdx.x < 7) {
        atomicAdd(&totals->bins[threadIdx.x], bins[threadIdx.x]);
    }
}

static void test_contention()
{
    Totals *totals = managed<Totals>(1);
    contend<<<40, 100>>>(totals);
    FINISH();
    CHECK_EACH(totals->holders, 4000, 1);
    CHECK_EQUAL(totals->wrapped, 4000 % 123);
    CHECK_EQUAL(totals->wide, 4000 * 0x80000000ull);
    CHECK_EQUAL(totals->lowest, -3999);
    CHECK_EQUAL(totals->halves, 2000);
    CHECK_EQUAL(totals->quarters, 1000);
    CHECK_EQUAL(totals->by_cas, 1500);
    CHECK_EACH(totals->bins, 7, 571 + (i < 3));
}

// The manual leaves these orders open; programs come to depend on them all the same.
__global__ void collide(u32 *out)
{
    __shared__ u32 shared[3];
    shared[1] = shared[2] = 0;
    __syncwarp();
    *(volatile u32 *)shared = threadIdx.x;
    *(volatile u32 *)out = threadIdx.x;
    __syncwarp();
    out[1] = shared[0];
    out[32 + threadIdx.x] = atomicExch(&out[2], threadIdx.x + 1);
    out[64 + threadIdx.x] = atomicExch(&shared[1], threadIdx.x + 1);
    out[96 + threadIdx.x] = atomicAdd(&out[3], 1);
}

static void note_collisions()
{
    u32 *out = managed<u32>(128);
    collide<<<1, 32>>>(out);
    FINISH();
    printf("~lane whose store wins: global %u, shared %u\n", out[0], out[1]);
    print_values("~atomicExch of lane + 1, global", out + 32, 32);
    print_values("~atomicExch of lane + 1, shared", out + 64, 32);
    print_values("~atomicAdd of 1, global", out + 96, 32);
}

int main()
{
    test_loads();
    test_stores();
    test_spaces();
    test_initialisers();
    test_private_memory();
    test_parameters();
    test_contention();
    note_collisions();
    return failures != 0;
}
