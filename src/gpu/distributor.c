#include "gpu/distributor.h"

#include "gpu/engines.h"

enum {
    SLICE_NANOSECONDS = 50000, /* long against the lock's cost, short against a doorbell's wait */
    MAX_SLICE_UNITS = 256,     /* cheap blocks may be followed by dear ones */
    UNKNOWN_NANOSECONDS = 1000000,
};

void distributor_add(Job *job)
{
    ChannelGroup *group = job->channel->group;
    if (!job->unit_nanoseconds) {
        job->unit_nanoseconds = UNKNOWN_NANOSECONDS;
    }
    job->channel->busy = true;
    job->link.data = job;
    g_queue_push_tail_link(&group->machine->jobs, &job->link);
    group->jobs++;
}

static Range *first_returned(const Job *job)
{
    GTreeNode *node = job->returned ? g_tree_node_first(job->returned) : NULL;
    return node ? g_tree_node_value(node) : NULL;
}

static uint64_t claimable_units(const Job *job)
{
    if (job->channel->group->stopping) {
        return 0;
    }
    if (!job->prepared) {
        return !job->running;
    }
    const Range *returned = first_returned(job);
    if (job->parked >= job->capacity) {
        /* The GPU is full, but it would have started these before the blocks that fill it. */
        return returned ? returned->size : 0;
    }
    return job->units - job->next + (returned ? returned->size : 0);
}

/* Blocks that wait for each other go one at a time, so that they start in order. */
static uint64_t slice_units(const Job *job, unsigned workers)
{
    uint64_t left = job->units - job->next;
    uint64_t units = job->has_parked ? 1 : SLICE_NANOSECONDS / job->unit_nanoseconds;
    units = MIN(units, workers > 1 ? left / (2 * workers) : left);
    return CLAMP(units, 1, MAX_SLICE_UNITS);
}

static Range take_units(Job *job, unsigned workers)
{
    Range *returned = first_returned(job);
    if (!returned) {
        Range units = {job->next, slice_units(job, workers)};
        job->next += units.size;
        return units;
    }
    Range unit = {returned->start, 1};
    if (returned->size == 1) {
        g_tree_remove(job->returned, returned);
    } else {
        *returned = (Range){returned->start + 1, returned->size - 1};
    }
    return unit;
}

Job *distributor_claim(Machine *machine, Range *units)
{
    for (GList *link = machine->jobs.head; link; link = link->next) {
        Job *job = link->data;
        if (claimable_units(job)) {
            *units = job->prepared ? take_units(job, machine->settings.threads) : (Range){0};
            job->running++;
            g_queue_unlink(&machine->jobs, link);
            g_queue_push_tail_link(&machine->jobs, link);
            return job;
        }
    }
    return NULL;
}

void distributor_give_back(Job *job, Range units)
{
    if (range_end(units) == job->next) {
        job->next = units.start;
    } else if (units.size) {
        if (!job->returned) {
            job->returned = range_tree_new(g_free);
        }
        range_tree_add(job->returned, g_memdup2(&units, sizeof units));
    }
}

uint64_t distributor_backlog(const Machine *machine, uint64_t *nanoseconds)
{
    uint64_t units = 0;
    *nanoseconds = 0;
    for (GList *link = machine->jobs.head; link && units < MAX_WORKER_THREADS; link = link->next) {
        const Job *job = link->data;
        uint64_t claimable = claimable_units(job);
        claimable = MIN(claimable, 1 << 16);
        units += claimable;
        *nanoseconds += claimable * job->unit_nanoseconds;
    }
    return units;
}

static void end_job(Job *job)
{
    HwChannel *channel = job->channel;
    if (!job->program) {
        OBSERVE(EVENT_COPY_END, channel->token, .copy = &job->transfer);
    } else if (job->prepared) {
        Kernel *kernel = job->program->kernel;
        OBSERVE(
            EVENT_GRID_END, channel->token,
            .grid = {kernel_info(kernel)->name, channel->compute.qmd, &job->launch, 0, job->units});
        kernel_end_launch(kernel, &job->launch);
        job->program->block_nanoseconds = job->has_parked ? 0 : job->unit_nanoseconds;
    }
    g_clear_pointer(&job->returned, g_tree_destroy);
}

void distributor_settle(Job *job)
{
    ChannelGroup *group = job->channel->group;
    bool all_started = job->next == job->units && !first_returned(job);
    if (job->running || job->parked || !(all_started || group->stopping)) {
        return;
    }
    end_job(job);
    g_queue_unlink(&group->machine->jobs, &job->link);
    job->channel->busy = false;
    group->jobs--;
    if (group->stopping) {
        group_settle(group);
    } else {
        semaphore_release(job->channel, &job->release);
    }
}
