/* The runtime API: streams, events and host functions. */
#include "cuda/runtime.h"
#include "driver/event.h"

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
    Context *context;
    TRY(runtime_context(&context));
    return stream_create(context, flags, priority, (Stream **)stream);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    return cudaStreamCreateWithPriority(stream, 0, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    TRY(runtime_ready());
    return stream_destroy((Stream *)stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle)
{
    Stream *stream;
    TRY(runtime_stream(handle, &stream));
    return stream_synchronize(stream);
}

cudaError_t cudaStreamQuery(cudaStream_t handle)
{
    Stream *stream;
    TRY(runtime_stream(handle, &stream));
    return stream_query(stream);
}

static Status stream_to_read(cudaStream_t handle, const void *answer, Stream **stream)
{
    TRY(runtime_stream(handle, stream));
    REQUIRE(answer);
    return cudaSuccess;
}

cudaError_t cudaStreamGetFlags(cudaStream_t handle, unsigned *flags)
{
    Stream *stream;
    TRY(stream_to_read(handle, flags, &stream));
    *flags = stream->flags;
    return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t handle, int *priority)
{
    Stream *stream;
    TRY(stream_to_read(handle, priority, &stream));
    *priority = stream->priority;
    return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t handle, unsigned long long *id)
{
    Stream *stream;
    TRY(stream_to_read(handle, id, &stream));
    *id = stream->id;
    return cudaSuccess;
}

cudaError_t cudaStreamGetDevice(cudaStream_t handle, int *ordinal)
{
    Stream *stream;
    TRY(stream_to_read(handle, ordinal, &stream));
    *ordinal = stream->context->device->ordinal;
    return cudaSuccess;
}

/* No capture can begin. */
cudaError_t cudaStreamIsCapturing(cudaStream_t handle, enum cudaStreamCaptureStatus *status)
{
    Stream *stream;
    TRY(stream_to_read(handle, status, &stream));
    *status = cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

typedef struct {
    cudaHostFn_t function;         /* skipped after a fault */
    cudaStreamCallback_t callback; /* told of it */
    cudaStream_t handle;
    void *data;
} ProgramCall;

static void call_program(void *data, Status status)
{
    g_autofree ProgramCall *call = data;
    if (call->callback) {
        call->callback(call->handle, status, call->data);
    } else if (status == cudaSuccess) {
        call->function(call->data);
    }
}

static Status enqueue_call(ProgramCall call)
{
    Stream *stream;
    TRY(runtime_stream(call.handle, &stream));
    REQUIRE(call.function || call.callback);
    ProgramCall *copy = g_memdup2(&call, sizeof call);
    Status status = stream_call_host(stream, call_program, copy);
    if (status) {
        g_free(copy);
    }
    return status;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t handle, cudaHostFn_t function, void *data)
{
    return enqueue_call((ProgramCall){function, NULL, handle, data});
}

cudaError_t cudaStreamAddCallback(cudaStream_t handle, cudaStreamCallback_t callback, void *data,
                                  unsigned flags)
{
    REQUIRE(flags == 0);
    return enqueue_call((ProgramCall){NULL, callback, handle, data});
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    Context *context;
    TRY(runtime_context(&context));
    return event_create(context, flags, (Event **)event);
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return cudaEventCreateWithFlags(event, 0);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    TRY(runtime_ready());
    return event_destroy((Event *)event);
}

/* The one flag of this call and of cudaStreamWaitEvent() is for streams under capture. */
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t handle, unsigned flags)
{
    Stream *stream;
    TRY(runtime_stream(handle, &stream));
    REQUIRE(flags <= cudaEventRecordExternal);
    TRY(status_unless(!flags, cudaErrorIllegalState));
    return event_record((Event *)event, stream);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle)
{
    return cudaEventRecordWithFlags(event, handle, 0);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned flags)
{
    Stream *stream;
    TRY(runtime_stream(handle, &stream));
    REQUIRE(flags <= cudaEventWaitExternal);
    TRY(status_unless(!flags, cudaErrorIllegalState));
    return event_wait_in((Event *)event, stream);
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    TRY(runtime_ready());
    return event_query((Event *)event);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    TRY(runtime_ready());
    return event_synchronize((Event *)event);
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    TRY(runtime_ready());
    return event_elapsed((Event *)start, (Event *)end, milliseconds);
}
