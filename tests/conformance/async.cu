// cp.async and mbarrier, as PTX and through cuda::barrier, cuda::pipeline and cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda/barrier>
#include <cuda/pipeline>

#include "support/check.h"

namespace cg = cooperative_groups;
typedef cuda::barrier<cuda::thread_scope_block> Barrier;

#define ID threadIdx.x
enum {
    THREADS = 96,
    ROUNDS = 7,
    WORDS = THREADS * ROUNDS
};

static __device__ u32 in_shared(const void *pointer)
{
    return __cvta_generic_to_shared(pointer);
}

// Shared memory runs no constructor, and clang refuses a variable that has one.
template <class T> __device__ T &unconstructed()
{
    __shared__ u64 storage[(sizeof(T) + 7) / 8];
    return *reinterpret_cast<T *>(storage);
}

// Each thread fills 64 bytes. An ignored source, or one of no bytes, may be anywhere.
__global__ void copy_forms(const u8 *from, u8 *to)
{
    __shared__ __align__(16) u8 bytes[THREADS][64];
    memset(bytes[ID], 0xee, 64);
    const u8 *own = from + 16 * ID;
    asm volatile("{ .reg .pred odd; .reg .b64 policy; setp.ne.u32 odd, %3, 0;"
                 "createpolicy.fractional.L2::evict_last.b64 policy, 1.0;"
                 "cp.async.cg.shared.global.L2::128B [%0], [%1], 16;"
                 "cp.async.ca.shared::cta.global [%0+16], [%5], 16, %2;"
                 "cp.async.commit_group;"
                 "cp.async.ca.shared.global.L2::cache_hint [%0+32], [%1+8], 8, policy;"
                 "cp.async.ca.shared.global.L2::cache_hint [%0+40], [%1], 8, 3, policy;"
                 "cp.async.ca.shared.global [%0+48], [%4], 4, odd;"
                 "cp.async.commit_group; cp.async.wait_group 1; cp.async.wait_all; }" ::"r"(
                     in_shared(bytes[ID])),
                 "l"(own), "r"(ID % 17), "r"(ID % 2), "l"(ID % 2 ? nullptr : own),
                 "l"(ID % 17 ? own : nullptr)
                 : "memory");
    memcpy(to + 64 * ID, bytes[ID], 64);
}

static int copied_byte(const u8 *from, int thread, int at)
{
    const u8 *own = from + 16 * thread;
    return at < 16   ? own[at]
           : at < 32 ? (at - 16 < thread % 17 ? own[at - 16] : 0)
           : at < 40 ? own[at - 24]
           : at < 48 ? (at < 43 ? own[at - 40] : 0)
           : at < 52 ? (thread % 2 ? 0 : own[at - 48])
                     : 0xee;
}

#define STEP(ptx) \
    asm volatile("{ .reg .pred done;" ptx "; }" : "+l"(state), "+r"(value) : "r"(at) : "memory")
#define ASK(ptx) \
    STEP(ptx);   \
    *answers++ = value
#define ASK_WHETHER(ptx) ASK(ptx "; selp.u32 %1, 1, 0, done")

__global__ void one_threads_barrier(u32 *answers)
{
    __shared__ u64 barrier;
    u32 at = in_shared(&barrier), value = 0;
    u64 state = 0;
    STEP("mbarrier.init.shared.b64 [%2], 5");
    ASK("mbarrier.arrive.noComplete.shared.b64 %0, [%2], 2; mbarrier.pending_count.b64 %1, %0");
    ASK("mbarrier.arrive_drop.noComplete.shared.b64 %0, [%2], 1; mbarrier.pending_count.b64 %1, "
        "%0");
    STEP("cp.async.mbarrier.arrive.shared.b64 [%2]; mbarrier.arrive.shared.b64 _, [%2]");
    ASK_WHETHER("mbarrier.test_wait.shared.b64 done, [%2], %0");
    ASK_WHETHER("mbarrier.test_wait.parity.shared.b64 done, [%2], 1");
    STEP("cp.async.mbarrier.arrive.noinc.shared.b64 [%2]");
    for (value = 0; !value;) {
        STEP("mbarrier.test_wait.shared.b64 done, [%2], %0; selp.u32 %1, 1, 0, done");
    }
    ASK_WHETHER("mbarrier.test_wait.parity.shared.b64 done, [%2], 1");
    ASK("mbarrier.arrive.noComplete.shared.b64 %0, [%2], 1; mbarrier.pending_count.b64 %1, %0");
    STEP("mbarrier.inval.shared.b64 [%2]");
}

// Each round passes every value one thread down, so all lanes and warps must wait for each other.
__global__ void rotate(u32 *out)
{
    Barrier &barrier = unconstructed<Barrier>();
    __shared__ u32 values[THREADS];
    if (ID == 0) {
        init(&barrier, THREADS);
    }
    __syncthreads();
    u32 value = ID;
    for (int round = 0; round < ROUNDS; round++) {
        values[ID] = value;
        if (ID % 3) {
            barrier.arrive_and_wait();
        } else {
            (void)barrier.arrive();
            barrier.wait_parity(false);
        }
        value = values[(ID + 1) % THREADS];
        barrier.arrive_and_wait();
    }
    if (ID % 2) {
        barrier.arrive_and_drop();
    } else {
        barrier.arrive_and_wait();
        barrier.arrive_and_wait();
    }
    out[ID] = value;
}

__global__ void copy_with_barrier(const u32 *from, u32 *out)
{
    Barrier &barrier = unconstructed<Barrier>();
    __shared__ __align__(16) u32 values[THREADS];
    cg::thread_block block = cg::this_thread_block();
    if (ID == 0) {
        init(&barrier, THREADS);
    }
    block.sync();
    cuda::memcpy_async(block, values, from, cuda::aligned_size_t<4>(sizeof values), barrier);
    barrier.arrive_and_wait();
    out[ID] = values[THREADS - 1 - ID];
    block.sync();
    cg::memcpy_async(block, values, from + THREADS, sizeof values);
    cg::wait(block);
    out[ID] += values[THREADS - 1 - ID];
}

// The first 48 threads, which end in the middle of a warp, fetch for the others.
__global__ void produce_and_consume(const u32 *from, u32 *out)
{
    auto &state = unconstructed<cuda::pipeline_shared_state<cuda::thread_scope_block, 2>>();
    __shared__ uint2 stages[2][THREADS / 2];
    auto pipeline = cuda::make_pipeline(cg::this_thread_block(), &state, THREADS / 2);
    u32 sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        if (ID < THREADS / 2) {
            pipeline.producer_acquire();
            cuda::memcpy_async(&stages[round % 2][ID], (const uint2 *)&from[round * THREADS] + ID,
                               sizeof(uint2), pipeline);
            pipeline.producer_commit();
        } else {
            pipeline.consumer_wait();
            sum += stages[round % 2][THREADS - 1 - ID].y;
            pipeline.consumer_release();
        }
    }
    out[ID] = sum;
}

int main()
{
    u32 *from = managed<u32>(WORDS), *out = managed<u32>(16 * THREADS);
    Random random = {1};
    for (int i = 0; i < WORDS; i++) {
        from[i] = random.next() >> 40;
    }
    copy_forms<<<1, THREADS>>>((u8 *)from, (u8 *)out);
    FINISH();
    CHECK_EACH((u8 *)out, 64 * THREADS, copied_byte((u8 *)from, i / 64, i % 64));

    const u32 answers[] = {5, 3, 0, 1, 0, 4};
    one_threads_barrier<<<1, 1>>>(out);
    FINISH();
    CHECK_EACH(out, COUNT_OF(answers), answers[i]);

    rotate<<<1, THREADS>>>(out);
    FINISH();
    CHECK_EACH(out, THREADS, (i + ROUNDS) % THREADS);

    copy_with_barrier<<<1, THREADS>>>(from, out);
    FINISH();
    CHECK_EACH(out, THREADS, from[THREADS - 1 - i] + from[2 * THREADS - 1 - i]);

    produce_and_consume<<<1, THREADS>>>(from, out);
    FINISH();
    for (int thread = THREADS / 2; thread < THREADS; thread++) {
        u32 sum = 0;
        for (int round = 0; round < ROUNDS; round++) {
            sum += from[round * THREADS + 2 * (THREADS - 1 - thread) + 1];
        }
        CHECK_EQUAL(out[thread], sum);
    }
    return failures != 0;
}
