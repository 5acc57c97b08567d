/* The data and the launch shape of each kernel in bench/kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    DATA_NONE, /* ends a list */
    DATA_BYTES,
    DATA_FLOATS,     /* from 0 to 1 */
    DATA_DOUBLES,    /* for results only */
    DATA_INTS,       /* below the limit */
    DATA_RISING_INTS /* in steps below the limit */
} DataKind;

typedef struct {
    DataKind kind;
    size_t count;
    int limit;
} Data;

enum {
    MOST_BUFFERS = 5
};

/* A kernel takes its buffers and then n. The last buffer is its result, and starts as zeros. */
typedef struct {
    const char *name;
    int n;
    unsigned grid[2];
    unsigned block[2];
    Data buffers[MOST_BUFFERS + 1];
    bool in_examples;
    bool accumulates; /* its result must be zeroed before each launch */
} Case;

/* Up to one without a name. */
extern const Case cases[];
