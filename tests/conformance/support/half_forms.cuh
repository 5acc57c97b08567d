// Models and forms for f16, bf16 and their pairs.
#pragma once
#include "atomic_forms.cuh"
#include "float_models.h"

// Applies a model to one value, or to both halves of a pair.
inline Expected each_half(const Form &f, Wide a, Wide b, Wide c,
                          Expected (*model)(const Form &, Wide, Wide, Wide))
{
    Expected low = model(f, (u16)a, (u16)b, (u16)c);
    if (f.type.lanes == 1) {
        return low;
    }
    Expected high = model(f, (u16)(a >> 16), (u16)(b >> 16), (u16)(c >> 16));
    bool exact = low.rule == Expected::EXACT && high.rule == Expected::EXACT;
    return exact ? (u16)low.first | high.first << 16 : unspecified();
}

inline Expected half_fma(const Form &f, Real a, Real b, Real c)
{
    Real product = a * b, sum = product + c;
    // A sum that was rounded here may round the wrong way again.
    if (isfinite(sum) && (sum - product != c || sum - c != product)) {
        return unspecified();
    }
    return f.rounded(f.has("relu") && signbit(sum) && !isnan(sum) ? 0 : sum);
}

inline Expected half_set(const Form &f, Wide a, Wide b)
{
    return !compared(f, f.real(a), f.real(b)) ? 0 : f.to.exponent_bits ? encode(f.to, 1) : ~0ull;
}

inline Expected half_setp(const Form &f, Wide a, Wide b)
{
    return {compared(f, f.real((u16)a), f.real((u16)b)),
            f.type.lanes == 2 && compared(f, f.real(a >> 16), f.real(b >> 16))};
}

// clang-format off
#define HALVES(model) each_half(f, a, b, c, [](const Form &f, Wide a, Wide b, Wide c) -> Expected { return model; })
#define SUM HALVES(f.rounded(f.real(a) + f.real(b)))
#define ARITHMETIC(T, K)                                                                           \
    OP2("add" T, K, K, K, SUM) OP2("sub" T, K, K, K, HALVES(f.rounded(f.real(a) - f.real(b))))     \
    OP2("mul" T, K, K, K, HALVES(f.rounded(f.real(a) * f.real(b))))
#define FMA(T, K) OP3("fma.rn" T, K, K, K, K, HALVES(half_fma(f, f.real(a), f.real(b), f.real(c))))
#define SETP_SINGLE(name, K) OP2(name, PRED, K, K, half_setp(f, a, b))
#define SETP_PAIR(name, K) FORM(name, name " rp|qp, a32, b32", half_setp(f, a, b), PRED, PRED, K, K)
#define TESTS(SETP, T, K)                                                                          \
    SETP("setp.eq" T, K) SETP("setp.ne" T, K) SETP("setp.lt" T, K) SETP("setp.le" T, K)            \
    SETP("setp.gt" T, K) SETP("setp.ge" T, K) SETP("setp.equ" T, K) SETP("setp.neu" T, K)          \
    SETP("setp.ltu" T, K) SETP("setp.leu" T, K) SETP("setp.gtu" T, K) SETP("setp.geu" T, K)        \
    SETP("setp.num" T, K) SETP("setp.nan" T, K)
#define SETS(modifier, T, K)                                                                       \
    OP2("set.lt" modifier T T, K, K, K, HALVES(half_set(f, a, b)))                                 \
    OP2("set.geu" modifier ".u32" T, I32, K, K, HALVES(half_set(f, a, b)))
#define CVT(name, R, A) OP1(name, R, A, converted(f, a))
#define WITH_INTEGER(T, K, half, H)                                                                \
    ROUNDINGS(CVT, "cvt", half T, H, K) INTEGER_ROUNDINGS(CVT, "cvt", T half, K, H)
#define WITH_WIDE_INTEGERS(half, H)                                                                \
    WITH_INTEGER(".u16", I16, half, H) WITH_INTEGER(".s16", I16, half, H)                          \
    WITH_INTEGER(".u32", I32, half, H) WITH_INTEGER(".s32", I32, half, H)                          \
    WITH_INTEGER(".u64", I64, half, H) WITH_INTEGER(".s64", I64, half, H)
#define MUL_THEN_ADD(T, K)                                                                              \
    FORM("mul then add" T, "mul" T " " REG(t, K) "," REG(a, K) "," REG(b, K) "; add" T " "         \
         REG(r, K) "," REG(t, K) "," REG(c, K), unspecified(), K, NONE, K, K, K)
// clang-format on
