// What atom and red compute, on global, shared and generic addresses.
#include "support/atomic_forms.cuh"

inline u64 float_sum(u32 a, u32 b)
{
    return bits_as<u32>(bits_as<float>(a) + bits_as<float>(b));
}

// On global memory, f32 atomics flush subnormals.
inline u64 flushed_sum(u32 a, u32 b)
{
    return SINGLE.flush(float_sum(SINGLE.flush(a), SINGLE.flush(b)));
}

inline u64 double_sum(u64 a, u64 b)
{
    return bits_as<u64>(bits_as<double>(a) + bits_as<double>(b));
}

// clang-format off
#define REDUCTION(...)                                                                             \
    EVERYWHERE(ATOM_AT, __VA_ARGS__) RED_AT(".global", "in_global", "", __VA_ARGS__)               \
    RED_AT(".shared", "in_shared", "", __VA_ARGS__)
#define BITS(T, K)                                                                                 \
    REDUCTION(".and" T, K, a & b) REDUCTION(".or" T, K, a | b) REDUCTION(".xor" T, K, a ^ b)       \
    EVERYWHERE(ATOM_AT, ".exch" T, K, b) EVERYWHERE(CAS_AT, ".cas" T, K, a == b ? c : a)
#define EXTREMES(T, K) REDUCTION(".min" T, K, a < b ? a : b) REDUCTION(".max" T, K, a > b ? a : b)
#define ORDERED(order) ATOM_AT("", "to_global", "", order ".add.u32", I32, a + b)

FORM_TABLE
{
    PREPARE_CELLS();
    BITS(".b32", I32) BITS(".b64", I64) EVERYWHERE(CAS_AT, ".cas.b16", I16, a == b ? c : a)
    REDUCTION(".add.u32", I32, a + b) REDUCTION(".add.s32", I32, a + b)
    REDUCTION(".add.u64", I64, a + b)
    REDUCTION(".inc.u32", I32, a >= b ? 0 : a + 1) REDUCTION(".dec.u32", I32, !a || a > b ? b : a - 1)
    EXTREMES(".u32", I32) EXTREMES(".s32", I32) EXTREMES(".u64", I64) EXTREMES(".s64", I64)
    IN_GLOBAL(ATOM_AT, ".add.f32", F32, flushed_sum(a, b))
    IN_GLOBAL(RED_AT, ".add.f32", F32, flushed_sum(a, b))
    IN_SHARED(ATOM_AT, ".add.f32", F32, float_sum(a, b))
    IN_SHARED(RED_AT, ".add.f32", F32, float_sum(a, b))
    REDUCTION(".add.f64", F64, double_sum(a, b))
    ORDERED(".relaxed.cta") ORDERED(".acquire.gpu") ORDERED(".release.sys") ORDERED(".acq_rel.gpu")
    ORDERED(".sys")
}
// clang-format on

#include "support/form_main.cuh"
