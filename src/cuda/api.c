#include "cuda/api.h"

#include "hw/events.h"
#include "kmd/kmd.h"

static _Thread_local bool null_is_per_thread;
static _Thread_local Status last_error;

void api_enter(const char *name, bool per_thread)
{
    null_is_per_thread = per_thread;
    OBSERVE(EVENT_API_CALL, .api = {name, 0});
}

Status driver_leave(const char *name, Status status)
{
    OBSERVE(EVENT_API_RETURN, .api = {name, status});
    return status;
}

Status runtime_leave(const char *name, Status status)
{
    if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY) {
        last_error = status;
    }
    return driver_leave(name, status);
}

Status api_last_error(bool clear)
{
    Status error = last_error;
    if (clear) {
        last_error = CUDA_SUCCESS;
    }
    Status sticky = context_current() ? context_current()->sticky : CUDA_SUCCESS;
    return error ? error : sticky;
}

Status api_start(void)
{
    return driver_start(kmd_open);
}

Status api_stream(Context *context, void *handle, Stream **stream)
{
    void *null_stream = null_is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    return stream_resolve(context, handle ? handle : null_stream, stream);
}
