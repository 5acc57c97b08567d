/* The user's program as our child, behaving to the outside as if it stood in our place. */
#pragma once

#include "cli/run_request.h"

typedef struct {
    bool started; /* if not, the cause has been told */
    int wait_status;
} ChildEnd;

/* Passes signals on, and calls `meanwhile` some 20 times a second until the program ends. */
bool child_run(const RunRequest *request, void (*meanwhile)(void *), void *data, ChildEnd *end,
               GError **error);

/* Returns the program's exit status, or dies of its signal. */
int child_pass_on(ChildEnd end);
