// Scalar forms that need sm_90: most of bf16, pairs of 16-bit integers, and .relu.
#include "support/half_forms.cuh"

inline Wide integer_pair(const Form &f, Wide a, Wide b, Wide (*operation)(Wide, Wide))
{
    Wide result = 0;
    for (int shift : {0, 16}) {
        Wide half = operation(extend(a >> shift, 16, f.has("s16x2")),
                              extend(b >> shift, 16, f.has("s16x2")));
        result |= (Wide)(u16)(f.has("relu") && half < 0 ? 0 : half) << shift;
    }
    return result;
}

// clang-format off
#define BFLOATS(T, K, SETP)                                                                        \
    ARITHMETIC(T, K) TESTS(SETP, T, K) SETS("", T, K) MUL_THEN_ADD(T, K)                           \
    OP1("ex2.approx.ftz" T, K, K, unbounded()) OP1("tanh.approx" T, K, K, unbounded())             \
    EVERYWHERE(ATOM_AT, ".add.noftz" T, K, SUM.first)
#define PAIR(name, model)                                                                          \
    OP2(name, I32, I32, I32, integer_pair(f, a, b, [](Wide x, Wide y) { return model; }))
#define PAIR_EXTREMES(T) PAIR("min" T, x < y ? x : y) PAIR("max" T, x > y ? x : y)
#define TF32(modifiers) OP1("cvt" modifiers ".tf32.f32", F32, F32, unspecified())

FORM_TABLE
{
    PREPARE_CELLS();
    BFLOATS(".bf16", BF16, SETP_SINGLE) BFLOATS(".bf16x2", BF16X2, SETP_PAIR)
    WITH_WIDE_INTEGERS(".bf16", BF16) INTEGER_ROUNDINGS(CVT, "cvt", ".bf16.bf16", BF16, BF16)
    ROUNDINGS(CVT, "cvt", ".bf16.f64", BF16, F64) ROUNDINGS(CVT, "cvt", ".bf16.f32", BF16, F32)
    CVT("cvt.f64.bf16", F64, BF16) CVT("cvt.f32.bf16", F32, BF16) CVT("cvt.ftz.f32.bf16", F32, BF16)
    CVT("cvt.rn.f16.bf16", F16, BF16) CVT("cvt.rn.bf16.f16", BF16, F16)
    TF32(".rn") TF32(".rz") TF32(".rn.relu") TF32(".rz.relu")
    PAIR("add.u16x2", x + y) PAIR("add.s16x2", x + y)
    PAIR_EXTREMES(".u16x2") PAIR_EXTREMES(".s16x2") PAIR_EXTREMES(".relu.s16x2")
    OP2("min.relu.s32", I32, I32, I32, max(min((int)a, (int)b), 0))
    OP2("max.relu.s32", I32, I32, I32, max(max((int)a, (int)b), 0))
}
// clang-format on

#include "support/form_main.cuh"
