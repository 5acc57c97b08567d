/* The contract between the runner and native code. The code holds no address, so it can be cached.
 */
#pragma once

#include "exec/warp.h"

/* What compiled code may call. It keeps `alive` in the warp up to date before it does. */
typedef struct {
    /* Runs the step at `pc` for `lanes`, on the register file. Returns false after a fault. */
    bool (*step)(Warp *warp, uint32_t pc, uint32_t lanes);
    /* The same for a barrier that all living lanes have reached; it returns when they may go on. */
    void (*barrier)(Warp *warp, uint32_t pc);
    /* An OP_POLL. Returns false if other lanes of the warp must have a turn first. */
    bool (*poll)(Warp *warp, uint32_t pc, uint32_t lanes);
    /* Leaves lanes at `pc`, for the interpreter or for the report of a stop. */
    void (*leave)(Warp *warp, uint32_t pc, uint32_t lanes);
} Runtime;

typedef enum {
    CODE_FINISHED,
    CODE_FAULTED,
    CODE_STOPPED,     /* all living lanes were left somewhere */
    CODE_HANDED_OVER, /* so were their registers: the interpreter goes on from there */
} CodeResult;

/* Runs one warp from the kernel's start. */
typedef CodeResult WarpCode(Warp *warp, const Runtime *runtime);

struct CompiledKernel {
    WarpCode *code;
};

enum {
    FIBER_STACK_BYTES = 512 * 1024,
    /* What the code must leave free on a fiber for the functions that it calls. */
    FIBER_RESERVE_BYTES = 96 * 1024,
};

/* For warps that never wait: runs the living ones in order, up to one that does not finish. */
void block_run_compiled(Block *block);
void block_prepare_fibers(Block *block);
/* Returns when no compiled warp can go on directly. */
void warp_resume_fiber(Warp *warp);
