#include "driver/event.h"

#include "driver/handles.h"

typedef struct {
    Fence fence;      /* all zeros before the first record */
    Semaphore *clock; /* NULL too for an event without timing */
} Record;

struct Event {
    Context *context;
    unsigned flags;
    GMutex lock; /* guards `record` */
    Record record;
};

Status event_create(Context *context, unsigned flags, Event **event)
{
    const unsigned known = CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS;
    REQUIRE(event && !(flags & ~known));
    REQUIRE(!(flags & CU_EVENT_INTERPROCESS) || flags & CU_EVENT_DISABLE_TIMING);
    *event = g_new(Event, 1);
    **event = (Event){.context = context, .flags = flags};
    handle_add(HANDLE_EVENT, *event, context);
    return CUDA_SUCCESS;
}

static void event_free(void *data)
{
    Event *event = data;
    semaphore_retire(SEMAPHORE_CLOCK, event->record.clock, event->record.fence);
    g_free(event);
}

Status event_destroy(Event *event)
{
    TRY(handle_remove(HANDLE_EVENT, event));
    event_free(event);
    return CUDA_SUCCESS;
}

void events_destroy_all(Context *context)
{
    handles_destroy_all(HANDLE_EVENT, context, event_free);
}

/* Each record has a semaphore of its own, since an earlier one may be stamped after it. */
Status event_record(Event *event, Stream *stream)
{
    TRY(handle_check(HANDLE_EVENT, event));
    TRY(status_unless(event->context == stream->context, CUDA_ERROR_INVALID_HANDLE));
    Semaphore *clock = NULL;
    if (!(event->flags & CU_EVENT_DISABLE_TIMING)) {
        clock = semaphore_take(SEMAPHORE_CLOCK);
        TRY(status_unless(clock, CUDA_ERROR_OUT_OF_MEMORY));
    }
    Submission submission;
    stream_begin(stream, 2 * SEMAPHORE_WORDS, 0, &submission);
    if (clock) {
        push_release(&submission, (Fence){clock, submission.fence.value}, true);
    }
    push_release(&submission, submission.fence, false);
    stream_end(&submission);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&event->lock);
    semaphore_retire(SEMAPHORE_CLOCK, event->record.clock, event->record.fence);
    event->record = (Record){submission.fence, clock};
    return CUDA_SUCCESS;
}

static Status latest_record(Event *event, Record *record)
{
    TRY(handle_check(HANDLE_EVENT, event));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&event->lock);
    *record = event->record;
    return CUDA_SUCCESS;
}

Status event_query(Event *event)
{
    Record record;
    TRY(latest_record(event, &record));
    return fence_passed(record.fence) ? context_poll(event->context) : CUDA_ERROR_NOT_READY;
}

Status event_synchronize(Event *event)
{
    Record record;
    TRY(latest_record(event, &record));
    fence_wait(record.fence);
    return context_poll(event->context);
}

Status event_elapsed(Event *start, Event *end, float *milliseconds)
{
    REQUIRE(milliseconds);
    Record first;
    Record second;
    TRY(latest_record(start, &first));
    TRY(latest_record(end, &second));
    TRY(status_unless(first.clock && second.clock && start->context == end->context,
                      CUDA_ERROR_INVALID_HANDLE));
    TRY(status_unless(fence_passed(first.fence) && fence_passed(second.fence),
                      CUDA_ERROR_NOT_READY));
    TRY(context_poll(start->context));
    *milliseconds = (float)((int64_t)(second.clock->nanoseconds - first.clock->nanoseconds) / 1e6);
    return CUDA_SUCCESS;
}

Status event_wait_in(Event *event, Stream *stream)
{
    Record record;
    TRY(latest_record(event, &record));
    stream_wait_fence(stream, record.fence);
    return CUDA_SUCCESS;
}
