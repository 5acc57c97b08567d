/* Runs compiled warps, on fibers where they may have to wait. */
#include "exec/compiled.h"

#include <sanitizer/asan_interface.h>

void fiber_switch(void **saved, void *resumed);
void fiber_start(void);

/* Goes straight to the next compiled warp if there is one, which saves half the switches. */
static inline void leave_fiber(Warp *warp)
{
    Block *block = warp->block;
    void *next = block->scheduler_stack_pointer;
    if (block->ready && block->ending == BLOCK_DONE && block->on_fibers) {
        next = block_next_warp(block)->stack_pointer;
    }
    fiber_switch(&warp->stack_pointer, next);
}

static bool run_step(Warp *warp, uint32_t pc, uint32_t lanes)
{
    const Step *step = &warp->block->steps[pc];
    warp->active = lanes;
    return step->run(warp, step);
}

static void wait_at_barrier(Warp *warp, uint32_t pc)
{
    warp->pc = pc;
    warp->active = warp->alive;
    warp_arrive(warp);
    if (!warp_can_run(warp)) {
        leave_fiber(warp);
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
    warp_yield(warp, pc + 1);
    leave_fiber(warp);
    return true;
}

static void leave_lanes(Warp *warp, uint32_t pc, uint32_t lanes)
{
    warp_add_path(warp, pc, lanes, PATH_READY);
}

void warp_run_compiled(Warp *warp)
{
    static const Runtime runtime = {run_step, wait_at_barrier, poll, leave_lanes};
    Block *block = warp->block;
    CodeResult result = block->compiled->code(warp, &runtime);
    if (result == CODE_FINISHED) {
        block_end_warp(block, warp);
    } else if (result != CODE_FAULTED) {
        warp_choose_path(warp);
        block->on_fibers = false;
        block->ending = result == CODE_STOPPED ? BLOCK_STOPPED : block->ending;
    }
}

static void fiber_main(Warp *warp)
{
    warp_run_compiled(warp);
    warp->on_fiber = false;
    leave_fiber(warp);
}

void warp_prepare_fiber(Warp *warp)
{
    /* The frames of an abandoned fiber never cleared their marks. */
    ASAN_UNPOISON_MEMORY_REGION(warp->stack_limit, FIBER_STACK_BYTES);
    void **frame = (void **)(warp->stack_limit + FIBER_STACK_BYTES) - 9;
    frame[3] = (void *)fiber_main;
    frame[4] = warp;
    frame[6] = (void *)fiber_start;
    warp->stack_pointer = frame;
    warp->on_fiber = true;
}

void warp_resume_fiber(Warp *warp)
{
    fiber_switch(&warp->block->scheduler_stack_pointer, warp->stack_pointer);
}
