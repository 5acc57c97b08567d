/* The device's clock is the host's monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline uint64_t clock_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* One turn of a polling loop. */
static inline void clock_pause(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}
