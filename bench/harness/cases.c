#include "cases.h"

enum {
    K = 1024,
    M = K * K,
};

/* A thread for each of n items, or of n by n. */
#define LINE(size, width) .n = (size), .grid = {(size) / (width), 1}, .block = {width, 1}
#define SQUARE(size, width, height) \
    .n = (size), .grid = {(size) / (width), (size) / (height)}, .block = {width, height}

// clang-format off
#define BYTES(count) {DATA_BYTES, count, 0}
#define FLOATS(count) {DATA_FLOATS, count, 0}
#define DOUBLES(count) {DATA_DOUBLES, count, 0}
#define INTS(count, limit) {DATA_INTS, count, limit}
#define RISING(count, limit) {DATA_RISING_INTS, count, limit}

/* Sizes are chosen so that the faster peer takes some milliseconds. */
const Case cases[] = {
    {"vadd", LINE(16 * M, 256), .buffers = {FLOATS(16 * M), FLOATS(16 * M), FLOATS(16 * M)},
     .in_examples = true},
    {"sgemm", SQUARE(512, 16, 16),
     .buffers = {FLOATS(512 * 512), FLOATS(512 * 512), FLOATS(512 * 512)}, .in_examples = true},
    {"reduction", LINE(4 * M, 256), .buffers = {INTS(4 * M, 100), INTS(1, 0)},
     .in_examples = true, .accumulates = true},
    {"scan", LINE(2 * M, 256), .buffers = {INTS(2 * M, 100), INTS(2 * M, 0)},
     .in_examples = true},
    {"transpose", .n = 3008, .grid = {94, 94}, .block = {32, 8},
     .buffers = {FLOATS(3008 * 3008), FLOATS(3008 * 3008)}, .in_examples = true},
    {"histogram", .n = 4 * M, .grid = {256, 1}, .block = {256, 1},
     .buffers = {BYTES(4 * M), INTS(256, 0)}, .in_examples = true, .accumulates = true},
    {"nbody", LINE(4 * K, 128), .buffers = {FLOATS(16 * K), FLOATS(12 * K)}, .in_examples = true},
    {"mandelbrot", SQUARE(K, 16, 16), .buffers = {INTS(M, 0)}, .in_examples = true},

    {"saxpy", .n = 8 * M, .grid = {K, 1}, .block = {256, 1},
     .buffers = {FLOATS(8 * M), FLOATS(8 * M), FLOATS(8 * M)}},
    {"scale4", LINE(2 * M, 256), .buffers = {FLOATS(8 * M), FLOATS(8 * M)}},
    {"grey", SQUARE(3008, 16, 16), .buffers = {BYTES(3 * 3008 * 3008), BYTES(3008 * 3008)}},
    {"stencil", SQUARE(3008, 32, 8), .buffers = {FLOATS(3008 * 3008), FLOATS(3008 * 3008)}},
    {"matmul", SQUARE(528, 16, 16),
     .buffers = {FLOATS(528 * 528), FLOATS(528 * 528), FLOATS(528 * 528)}},
    {"blur", SQUARE(1600, 16, 16),
     .buffers = {FLOATS(1600 * 1600), FLOATS(25), FLOATS(1600 * 1600)}},
    {"bitonic", LINE(512 * K, 256), .buffers = {INTS(512 * K, 1 << 30), INTS(512 * K, 0)}},
    {"tally", LINE(2 * M, 256), .buffers = {INTS(2 * M, 64 * K), INTS(64 * K, 0)},
     .accumulates = true},
    {"spmv", LINE(256 * K, 128),
     .buffers = {RISING(256 * K + 1, 24), INTS(6 * M, 256 * K), FLOATS(6 * M), FLOATS(256 * K),
                 FLOATS(256 * K)}},
    {"gather", LINE(4 * M, 256), .buffers = {INTS(4 * M, M), FLOATS(M), FLOATS(4 * M)}},
    {"search", LINE(512 * K, 256),
     .buffers = {RISING(512 * K, 9), INTS(512 * K, 2 * M), INTS(512 * K, 0)}},
    {"collatz", LINE(512 * K, 256), .buffers = {INTS(512 * K, 0)}},
    {"hash", LINE(M, 256), .buffers = {INTS(M, 0)}},
    {"waves", LINE(M, 256), .buffers = {FLOATS(M), FLOATS(M)}},
    {"orbit", LINE(256 * K, 128), .buffers = {FLOATS(256 * K), DOUBLES(256 * K)}},
    {0},
};
// clang-format on
