#include "data.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t data_size(Data data)
{
    return data.count * (data.kind == DATA_BYTES ? 1 : data.kind == DATA_DOUBLES ? 8 : 4);
}

static uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

void data_fill(Data data, void *bytes)
{
    int total = 0;
    for (size_t i = 0; i < data.count; i++) {
        uint32_t random = next_random();
        int below_limit = (int)((uint64_t)random * data.limit >> 32);
        if (data.kind == DATA_BYTES) {
            ((uint8_t *)bytes)[i] = random >> 24;
        } else if (data.kind == DATA_FLOATS) {
            ((float *)bytes)[i] = (float)(random >> 8) / (1 << 24);
        } else {
            ((int *)bytes)[i] = data.kind == DATA_INTS ? below_limit : total;
            total += data.kind == DATA_INTS ? 0 : below_limit;
        }
    }
}

static double element(Data data, const void *bytes, size_t i)
{
    switch (data.kind) {
    case DATA_BYTES:
        return ((const uint8_t *)bytes)[i];
    case DATA_FLOATS:
        return ((const float *)bytes)[i];
    case DATA_DOUBLES:
        return ((const double *)bytes)[i];
    default:
        return ((const int *)bytes)[i];
    }
}

/* Compilers may fuse differently, so reals may differ by a little of the largest value. */
static bool same_results(Data data, const void *result, const void *reference)
{
    double largest = 0;
    for (size_t i = 0; i < data.count; i++) {
        double size = fabs(element(data, reference, i));
        largest = size > largest ? size : largest;
    }
    double tolerance = data.kind == DATA_FLOATS ? 1e-5 : data.kind == DATA_DOUBLES ? 1e-12 : 0;
    for (size_t i = 0; i < data.count; i++) {
        double found = element(data, result, i);
        double expected = element(data, reference, i);
        if (!(fabs(found - expected) <= tolerance * largest)) {
            fprintf(stderr, "result %zu is %.17g, not %.17g\n", i, found, expected);
            return false;
        }
    }
    if (largest == 0) {
        fputs("every result is zero\n", stderr);
    }
    return largest > 0;
}

bool data_agrees(Data data, const void *result, const char *path)
{
    size_t size = data_size(data);
    FILE *file = fopen(path, "wbx");
    if (file) {
        size_t written = fwrite(result, size, 1, file);
        return fclose(file) == 0 && written;
    }
    void *reference = malloc(size);
    file = fopen(path, "rb");
    bool agrees = reference && file && fread(reference, size, 1, file) == 1 &&
                  same_results(data, result, reference);
    if (file) {
        fclose(file);
    }
    free(reference);
    return agrees;
}
