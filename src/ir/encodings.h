/* Values whose bits both the lowering and the engines must know. */
#pragma once

#include <stdint.h>

/* What OP_HRELATE finds. */
typedef enum {
    RELATION_LESS = 1,
    RELATION_EQUAL = 2,
    RELATION_GREATER = 4,
    RELATION_UNORDERED = 8,
} Relation;

/* Where the fields of an mbarrier start. The expected count is at 0. */
enum {
    MBARRIER_COUNT_MASK = (1 << 20) - 1,
    MBARRIER_PENDING = 20,
    MBARRIER_BYTES = 40,
    MBARRIER_PHASE = 63,
};
