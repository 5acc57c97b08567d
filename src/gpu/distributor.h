/* The work distributor hands out blocks and pieces of transfers. The caller holds the lock. */
#pragma once

#include "gpu/state.h"

/* The channel's job is filled in, and stalls the channel until it is done. */
void distributor_add(Job *job);

/*
 * Takes the units that should start next, and counts the caller as running the job. A job that is
 * not prepared comes with no units: the caller prepares it.
 */
Job *distributor_claim(Machine *machine, Range *units);

/* Units that were claimed and not started. */
void distributor_give_back(Job *job, Range units);

/* Retires the job if nothing of it is left. */
void distributor_settle(Job *job);

/* How many units could be claimed now, and a guess at how long they take. */
uint64_t distributor_backlog(const Machine *machine, uint64_t *nanoseconds);

/* Ends the group's work. The first reason given is the one that the driver gets. */
void group_stop(ChannelGroup *group, NoticeKind kind, uint32_t detail, const char *message);

/* Tells the driver, if the group is stopping and its last job is gone. */
void group_settle(ChannelGroup *group);
