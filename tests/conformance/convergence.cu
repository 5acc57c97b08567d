// Barriers, warp primitives in divergent code, reconvergence and special registers.
#include "support/check.h"

static u32 *out;

#define RUN(kernel, threads) (memset(out, 0, 4096), kernel<<<1, threads>>>(out), FINISH())
#define TEST(kernel, threads, expected)            \
    static void test_##kernel()                    \
    {                                              \
        RUN(kernel, threads);                      \
        CHECK_EACH(out, threads, (u32)(expected)); \
    }

#define ID threadIdx.x
#define BARRIER(text) asm volatile(text ";" ::: "memory")

__global__ void barriers_in_a_loop(u32 *out)
{
    __shared__ u32 ring[1024];
    u32 value = ID;
    for (int round = 0; round < 9; round++) {
        ring[ID] = value;
        __syncthreads();
        value = ring[(ID + 37) % blockDim.x];
        __syncthreads();
    }
    out[ID] = value;
}
TEST(barriers_in_a_loop, 1000, (i + 9 * 37) % 1000)

__global__ void barrier_reductions(u32 *out)
{
    out[ID] = __syncthreads_count(ID % 3 == 0) + 100 * __syncthreads_and(ID != 69) +
              200 * __syncthreads_and(ID < 70) + 400 * __syncthreads_or(ID == 69) +
              800 * __syncthreads_or(ID > 69);
}
TEST(barrier_reductions, 70, 24 + 200 + 400)

// Whole warps and single lanes have left, some after the others began to wait.
__global__ void barrier_after_exits(u32 *out)
{
    __shared__ u32 values[160];
    for (u32 i = 0; i <= ID; i++) {
        ((volatile u32 *)values)[ID] = i;
    }
    if (ID >= 96 || ID % 4 == 1) {
        return;
    }
    __syncthreads();
    out[ID] = values[(ID + 32) % 96] + 1000 * __syncthreads_count(1);
}
TEST(barrier_after_exits, 160, i >= 96 || i % 4 == 1 ? 0 : (i + 32) % 96 + 72000)

__global__ void barrier_from_two_warps_places(u32 *out)
{
    __shared__ volatile u32 values[64];
    if (ID < 32) {
        values[ID] = ID * 3;
        BARRIER("bar.sync 0");
        out[ID] = values[ID + 32];
    } else {
        values[ID] = ID + 500;
        BARRIER("bar.sync  0");
        out[ID] = values[ID - 32] + 1;
    }
}
TEST(barrier_from_two_warps_places, 64, i < 32 ? i + 532 : (i - 32) * 3 + 1)

__global__ void barrier_from_two_lanes_places(u32 *out)
{
    __shared__ volatile u32 values[64];
    if (ID & 1) {
        values[ID] = ID * 3;
        BARRIER("barrier.sync 0");
        out[ID] = values[ID ^ 33];
    } else {
        values[ID] = ID + 500;
        BARRIER("barrier.sync  0");
        out[ID] = values[ID ^ 33] + 1;
    }
}
TEST(barrier_from_two_lanes_places, 64, i & 1 ? (i ^ 33) + 500 : (i ^ 33) * 3 + 1)

// Pairs of warps meet on their own barriers, each pair a different number of times.
__global__ void named_barriers(u32 *out)
{
    __shared__ volatile u32 values[192];
    u32 pair = ID / 64, value = ID, count = 0;
    for (u32 round = 0; round <= pair; round++) {
        values[ID] = value;
        asm volatile("bar.sync %0, 64;" ::"r"(13 + pair) : "memory");
        value = values[ID ^ 32] + 1000;
        asm volatile("{.reg .pred p; setp.lt.u32 p, %2, 70; bar.red.popc.u32 %0, %1, 64, !p;}"
                     : "=r"(count)
                     : "r"(13 + pair), "r"(ID)
                     : "memory");
    }
    out[ID] = value + 10000 * count;
}
TEST(named_barriers, 192, i < 64 ? (i ^ 32) + 1000 : i < 128 ? i + 582000 : (i ^ 32) + 643000)

__global__ void producer_and_consumer(u32 *out)
{
    __shared__ volatile u32 slot[32];
    for (u32 round = 1; round <= 10; round++) {
        if (ID >= 32) {
            slot[ID - 32] = round * ID;
            BARRIER("bar.arrive 1, 64");
            BARRIER("bar.sync 2, 64");
        } else {
            BARRIER("bar.sync 1, 64");
            out[ID] += slot[ID];
            BARRIER("bar.arrive 2, 64");
        }
    }
}
TEST(producer_and_consumer, 64, i < 32 ? 55 * (i + 32) : 0)

__device__ __noinline__ u32 exchange(u32 value, int depth)
{
    __shared__ u32 values[64];
    values[ID] = value;
    __syncthreads();
    value = values[(ID + 1) % 64];
    __syncthreads();
    return depth ? __shfl_xor_sync(FULL_WARP, exchange(value, depth - 1), 1) : value;
}

__global__ void barrier_in_a_call(u32 *out)
{
    out[ID] = exchange(ID, blockDim.x / 32);
}
TEST(barrier_in_a_call, 64, (i + 3) % 64)

__global__ void shuffles_from_two_places(u32 *out)
{
    if (ID % 3) {
        out[ID] = __shfl_sync(FULL_WARP, ID * 2, ID + 1);
    } else {
        asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, -1;"
                     : "=r"(out[ID])
                     : "r"(ID + 100), "r"(ID + 1));
    }
}
TEST(shuffles_from_two_places, 32, (i + 1) % 32 % 3 ? (i + 1) * 2 : (i + 1) % 32 + 100)

__global__ void votes_from_two_places(u32 *out)
{
    if (ID < 10) {
        out[ID] = __ballot_sync(FULL_WARP, ID & 1);
    } else {
        asm volatile("vote.sync.ballot.b32 %0, 1, -1;" : "=r"(out[ID]));
    }
}
TEST(votes_from_two_places, 32, 0xfffffeaa)

__global__ void syncwarp_from_two_places(u32 *out)
{
    __shared__ volatile u32 values[32];
    if (ID & 1) {
        values[ID] = ID * 3;
        __syncwarp();
        out[ID] = values[ID ^ 1];
    } else {
        for (u32 i = 0; i <= ID; i++) {
            values[ID] = 500 + i;
        }
        BARRIER("bar.warp.sync -1");
        out[ID] = values[ID ^ 1] + 1;
    }
}
TEST(syncwarp_from_two_places, 32, i & 1 ? 499 + i : (i + 1) * 3 + 1)

__device__ __noinline__ u32 from_neighbour(u32 value)
{
    return __shfl_xor_sync(FULL_WARP, value, 1);
}

__global__ void shuffle_from_two_calls(u32 *out)
{
    if (ID & 1) {
        out[ID] = from_neighbour(ID) * 2;
    } else {
        out[ID] = from_neighbour(ID + 100) + 1;
    }
}
TEST(shuffle_from_two_calls, 32, i & 1 ? (i + 99) * 2 : i + 2)

// Lanes reach one shuffle in different rounds of the loop.
__global__ void shuffle_from_two_rounds(u32 *out)
{
#pragma unroll 1
    for (u32 round = 0; round < blockDim.x / 8; round++) {
        if (round == ID % 4) {
            out[ID] = __shfl_xor_sync(FULL_WARP, round + 10, 1);
        }
    }
}
TEST(shuffle_from_two_rounds, 32, (i ^ 1) % 4 + 10)

__global__ void separate_masks(u32 *out)
{
    if (ID < 8) {
        out[ID] = __reduce_add_sync(0xff, ID) + __ballot_sync(0xff, 1);
    } else if (ID >= 16) {
        out[ID] = __shfl_down_sync(0xffff0000, ID, 2, 8) + __match_any_sync(0xffff0000, ID / 4);
    }
}
TEST(separate_masks, 32, i < 8 ? 28 + 0xff : i < 16 ? 0 : i + (i % 8 < 6) * 2 + (0xfu << i / 4 * 4))

// The mask names lanes that have exited, and lanes that the block never had.
__global__ void masks_with_exited_lanes(u32 *out)
{
    if (ID % 4 == 3) {
        return;
    }
    __syncwarp();
    out[ID] = __ballot_sync(FULL_WARP, 1) + (__all_sync(FULL_WARP, ID % 4 != 3) << 31) +
              (__shfl_sync(FULL_WARP, ID, 5) << 24) + __reduce_max_sync(FULL_WARP, ID);
}
TEST(masks_with_exited_lanes, 20, i % 4 == 3 ? 0 : 0x85077777 + 18)

// The manual leaves the rest open, and the record decides.

__device__ __noinline__ void busy(volatile u32 *place, u32 rounds)
{
    for (u32 i = 0; i < rounds; i++) {
        if (i == 5) {
            return;
        }
        *place = i;
    }
}

__global__ void active_masks(u32 *out)
{
    volatile u32 *scratch = out + 512 + ID, *mask = out + ID;
    mask[0] = __activemask();
    if (ID % 3 == 0) {
        mask[32] = __activemask();
    } else {
        busy(scratch, 2);
        mask[32] = ~__activemask();
    }
    mask[64] = __activemask();
    for (u32 i = 0; i < ID % 4; i++) {
        *scratch = i;
    }
    mask[96] = __activemask();
    busy(scratch, ID);
    mask[128] = __activemask();
#pragma unroll 1
    for (u32 i = 0; i <= ID / 8; i++) {
        mask[160] = __activemask();
    }
    if (ID & 4) {
        return;
    }
    mask[192] = __activemask();
}

static void record_active_masks()
{
    const char *places[] = {"at the start", "in the arms of an if", "after an if",  "after a loop",
                            "after a call", "in a last round",      "after returns"};
    RUN(active_masks, 30);
    for (int i = 0; i < COUNT_OF(places); i++) {
        printf("activemask ");
        print_values(places[i], out + 32 * i, 30);
    }
}

__global__ void shuffle_from_absent_lanes(u32 *out)
{
    u32 value = out[512 + ID] + 0x100 + ID;
    out[512 + ID] = value;
    out[ID] = __shfl_sync(FULL_WARP, value, 30);
    out[32 + ID] = __shfl_xor_sync(ID < 8 ? 0xff : 0xff00, value, 8);
    if (ID < 8) {
        out[64 + ID] = __shfl_down_sync(0xff, value, 4);
    }
    __syncwarp();
    if (ID >= 8) {
        return;
    }
    out[96 + ID] = __shfl_down_sync(FULL_WARP, value, 4);
    int same;
    out[128 + ID] = __match_all_sync(FULL_WARP, value >> 8, &same);
}

static void record_absent_lanes()
{
    RUN(shuffle_from_absent_lanes, 16);
    print_values("~shuffle of 0x100 + lane from a lane beyond the block", out, 16);
    print_values("~shuffle from an active lane outside the mask", out + 32, 16);
    print_values("~shuffle from an inactive lane", out + 64, 8);
    print_values("~shuffle from an exited lane", out + 96, 8);
    print_values("match.all with exited lanes", out + 128, 8);
}

#define SPECIAL(name)                                          \
    ({                                                         \
        u32 value;                                             \
        asm volatile("mov.u32 %0, %%" name ";" : "=r"(value)); \
        value;                                                 \
    })

enum {
    REGISTERS = 21
};

__global__ void read_special_registers(u32 *out)
{
    u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    u64 start, end;
    long long clock = clock64();
    asm volatile("mov.u64 %0, %%globaltimer; nanosleep.u32 100; mov.u64 %1, %%globaltimer;"
                 : "=l"(start), "=l"(end));
    // clang-format off
    const u32 values[REGISTERS] = {
        SPECIAL("tid.x"), SPECIAL("tid.y"), SPECIAL("tid.z"), SPECIAL("ntid.z"), SPECIAL("ctaid.x"),
        SPECIAL("ctaid.y"), SPECIAL("ctaid.z"), SPECIAL("nctaid.z"), SPECIAL("laneid"),
        SPECIAL("lanemask_eq"), SPECIAL("lanemask_lt"), SPECIAL("lanemask_le"),
        SPECIAL("lanemask_gt"), SPECIAL("lanemask_ge"), SPECIAL("dynamic_smem_size"), (u32)warpSize,
        SPECIAL("warpid") < SPECIAL("nwarpid"), SPECIAL("smid") < SPECIAL("nsmid"),
        SPECIAL("total_smem_size") >= 100, start && end >= start, clock64() >= clock};
    // clang-format on
    memcpy(out + (block * 105 + thread) * REGISTERS, values, sizeof values);
}

static u32 special_register(int which, u32 thread, u32 block)
{
    u32 lane = thread % 32, bit = 1u << lane;
    // clang-format off
    const u32 values[REGISTERS] = {
        thread % 5, thread / 5 % 7, thread / 35, 3, block % 2, block / 2 % 3, block / 6, 4, lane,
        bit, bit - 1, 2 * bit - 1, -(2 * bit), -bit, 100, 32, 1, 1, 1, 1, 1};
    // clang-format on
    return values[which];
}

static void test_special_registers()
{
    const int count = 24 * 105 * REGISTERS;
    u32 *values = managed<u32>(count);
    read_special_registers<<<dim3(2, 3, 4), dim3(5, 7, 3), 100>>>(values);
    FINISH();
    CHECK_EACH(values, count,
               special_register(i % REGISTERS, i / REGISTERS % 105, i / REGISTERS / 105));
}

__global__ void read_layout(u32 *out)
{
    __shared__ u32 fixed[5];
    extern __shared__ u32 dynamic[];
    const u32 values[] = {SPECIAL("nwarpid"), SPECIAL("nsmid"), SPECIAL("total_smem_size"),
                          (u32)__cvta_generic_to_shared(fixed),
                          (u32)__cvta_generic_to_shared(dynamic)};
    memcpy(out, values, sizeof values);
}

int main()
{
    out = managed<u32>(1024);
    test_barriers_in_a_loop();
    test_barrier_reductions();
    test_barrier_after_exits();
    test_barrier_from_two_warps_places();
    test_barrier_from_two_lanes_places();
    test_named_barriers();
    test_producer_and_consumer();
    test_barrier_in_a_call();
    test_shuffles_from_two_places();
    test_votes_from_two_places();
    test_syncwarp_from_two_places();
    test_shuffle_from_two_calls();
    test_shuffle_from_two_rounds();
    test_separate_masks();
    test_masks_with_exited_lanes();
    test_special_registers();
    record_active_masks();
    record_absent_lanes();
    RUN(read_layout, 1);
    print_values("~nwarpid, nsmid, total_smem_size, addresses of 20 static bytes and of dynamic",
                 out, 5);
    return failures != 0;
}
