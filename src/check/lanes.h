/* Comparisons over a warp's lanes, written so that they become vector code. */
#pragma once

#include "exec/family.h"

static const uint32_t lane_bits[WARP_SIZE] = {
    1U << 0,  1U << 1,  1U << 2,  1U << 3,  1U << 4,  1U << 5,  1U << 6,  1U << 7,
    1U << 8,  1U << 9,  1U << 10, 1U << 11, 1U << 12, 1U << 13, 1U << 14, 1U << 15,
    1U << 16, 1U << 17, 1U << 18, 1U << 19, 1U << 20, 1U << 21, 1U << 22, 1U << 23,
    1U << 24, 1U << 25, 1U << 26, 1U << 27, 1U << 28, 1U << 29, 1U << 30, 1U << 31};

/* The lanes for which a condition on the variable `each` holds. */
#define LANES_WHERE(condition)                                  \
    ({                                                          \
        uint32_t found_ = 0;                                    \
        for (unsigned each = 0; each < WARP_SIZE; each += 1) {  \
            found_ |= lane_bits[each] & -(uint32_t)(condition); \
        }                                                       \
        found_;                                                 \
    })

INLINE unsigned first_lane(uint32_t lanes)
{
    return __builtin_ctz(lanes);
}

INLINE unsigned count_lanes(uint32_t lanes)
{
    return __builtin_popcount(lanes);
}

INLINE uint32_t lanes_blend(uint32_t old, uint32_t new, uint32_t lanes)
{
    return (old & ~lanes) | (new &lanes);
}

/* The lowest `count` bits, up to 64. */
INLINE uint64_t low_bits(unsigned count)
{
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

INLINE void words_commit(uint32_t *restrict to, const uint32_t *restrict from, uint32_t lanes)
{
    FOR_EACH_LANE (lane) {
        to[lane] = lanes_blend(to[lane], from[lane], -(uint32_t)((lanes & lane_bits[lane]) != 0));
    }
}

INLINE void words_fill(uint32_t *to, uint32_t value, uint32_t lanes)
{
    FOR_EACH_LANE (lane) {
        to[lane] = lanes == UINT32_MAX || lanes & lane_bits[lane] ? value : to[lane];
    }
}
