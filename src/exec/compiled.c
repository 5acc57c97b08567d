/*
 * Runs compiled warps, on fibers where they may have to wait.
 *
 * A block starts as a relay: its warps run in order, and at a plain __syncthreads() each just
 * switches to the next, with no counting. Anything else that waits ends the relay first.
 */
#include "exec/compiled.h"

#include <sanitizer/asan_interface.h>

void fiber_switch(void **saved, void *resumed);
void fiber_start(void);

/* The warps before this one have reached the barrier; those after it have yet to run. */
static void end_relay(const Warp *running)
{
    Block *block = running->block;
    if (!running->next_in_relay) {
        return;
    }
    uint32_t arrived = block->alive & ((1U << running->index) - 1);
    block->barriers[0] = (Barrier){.arrived = __builtin_popcount(arrived), .waiting = arrived};
    block->ready = block->alive & ~arrived;
    block->turn = running->index;
    FOR_EACH_LANE_IN (index, block->alive) {
        block->warps[index].next_in_relay = NULL;
        block->warps[index].active = block->warps[index].alive;
    }
}

/* Goes straight to the next compiled warp if there is one, which saves half the switches. */
static void *next_fiber(Block *block)
{
    bool direct = block->ready && block->ending == BLOCK_DONE && block->on_fibers;
    return direct ? block_next_warp(block)->stack_pointer : block->scheduler_stack_pointer;
}

static bool run_step(Warp *warp, uint32_t pc, uint32_t lanes)
{
    const Step *step = &warp->block->steps[pc];
    warp->active = lanes;
    return step->run(warp, step);
}

static void wait_at_barrier(Warp *warp, uint32_t pc)
{
    end_relay(warp);
    warp->pc = pc;
    warp->active = warp->alive;
    warp_arrive(warp);
    if (!warp_can_run(warp)) {
        fiber_switch(&warp->stack_pointer, next_fiber(warp->block));
    }
}

static bool poll(Warp *warp, uint32_t pc, uint32_t lanes)
{
    warp->active = lanes;
    if (!warp_has_polled_enough(warp)) {
        return true;
    }
    if (lanes != warp->alive) {
        return false;
    }
    end_relay(warp);
    warp_yield(warp, pc + 1);
    fiber_switch(&warp->stack_pointer, next_fiber(warp->block));
    return true;
}

static void leave_lanes(Warp *warp, uint32_t pc, uint32_t lanes)
{
    warp_add_path(warp, pc, lanes, PATH_READY);
}

static const Runtime runtime = {run_step, wait_at_barrier, poll, leave_lanes};

static void conclude(Warp *warp, CodeResult result)
{
    Block *block = warp->block;
    if (result == CODE_FINISHED) {
        block_end_warp(block, warp);
    } else if (result != CODE_FAULTED) {
        warp_choose_path(warp);
        block->on_fibers = false;
        block->ending = result == CODE_STOPPED ? BLOCK_STOPPED : block->ending;
    }
}

void block_run_compiled(Block *block)
{
    WarpCode *code = block->compiled->code;
    FOR_EACH_LANE_IN (index, block->alive) {
        Warp *warp = &block->warps[index];
        CodeResult result = code(warp, &runtime);
        if (result != CODE_FINISHED) {
            block->alive = block->ready = block->alive >> index << index;
            conclude(warp, result);
            return;
        }
    }
    block->alive = block->ready = 0;
}

static void *leave_relay(Warp *warp)
{
    Block *block = warp->block;
    block->alive &= ~(1U << warp->index);
    if (!block->alive) {
        return block->scheduler_stack_pointer;
    }
    uint32_t earlier = block->alive & ((1U << warp->index) - 1);
    block->warps[31 - __builtin_clz(earlier ? earlier : block->alive)].next_in_relay =
        warp->next_in_relay;
    return warp->next_in_relay->stack_pointer;
}

static void *fiber_main(Warp *warp)
{
    CodeResult result = warp->block->compiled->code(warp, &runtime);
    if (result == CODE_FINISHED && warp->next_in_relay) {
        return leave_relay(warp);
    }
    end_relay(warp);
    warp->on_fiber = false;
    conclude(warp, result);
    return next_fiber(warp->block);
}

void block_prepare_fibers(Block *block)
{
    for (unsigned w = 0; w < block->warp_count; w++) {
        Warp *warp = &block->warps[w];
        /* The frames of an abandoned fiber never cleared their marks. */
        ASAN_UNPOISON_MEMORY_REGION(warp->stack_limit, FIBER_STACK_BYTES);
        void **frame = (void **)(warp->stack_limit + FIBER_STACK_BYTES) - 4;
        frame[0] = (void *)fiber_start;
        frame[1] = (void *)fiber_main;
        frame[2] = warp;
        warp->stack_pointer = frame;
        warp->on_fiber = true;
        warp->next_in_relay = w + 1 < block->warp_count ? warp + 1 : block->warps;
    }
}

void warp_resume_fiber(Warp *warp)
{
    fiber_switch(&warp->block->scheduler_stack_pointer, warp->stack_pointer);
}
