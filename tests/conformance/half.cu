// f16, bf16, their pairs, and conversions to tf32 and the 8-bit formats, up to sm_89.
#include "support/half_forms.cuh"

// clang-format off
#define EXTREMES(T, K)                                                                             \
    OP2("min" T, K, K, K, HALVES(extreme(f, a, b, false)))                                         \
    OP2("max" T, K, K, K, HALVES(extreme(f, a, b, true)))
#define BOTH_FORMATS(ftz, T, K)                                                                    \
    FMA(ftz T, K) FMA(ftz ".relu" T, K) EXTREMES(ftz T, K) EXTREMES(ftz ".NaN" T, K)               \
    EXTREMES(ftz ".xorsign.abs" T, K) EXTREMES(ftz ".NaN.xorsign.abs" T, K)                        \
    OP1("abs" ftz T, K, K, HALVES(encode(f.type, fabsl(f.real(a)))))                               \
    OP1("neg" ftz T, K, K, HALVES(encode(f.type, -f.real(a))))
#define ONLY_F16(ftz, T, K, SETP)                                                                  \
    BOTH_FORMATS(ftz, T, K) ARITHMETIC(ftz T, K) ARITHMETIC(".rn" ftz ".sat" T, K)                 \
    FMA(ftz ".sat" T, K) TESTS(SETP, ftz T, K) SETS(ftz, T, K)

#define RECORDED1(name, R, A) OP1(name, R, A, unspecified())
#define RECORDED2(name, R, A) OP2(name, R, A, A, unspecified())
#define CLAMPS(OP, head, tail, R, A)                                                               \
    OP(head ".relu" tail, R, A) OP(head ".satfinite" tail, R, A) OP(head ".relu.satfinite" tail, R, A)
#define NARROWING(round, T, K, PAIR)                                                               \
    CVT("cvt" round T ".f32", K, F32) CLAMPS(RECORDED1, "cvt" round, T ".f32", K, F32)             \
    OP2("cvt" round T "x2.f32", PAIR, F32, F32, converted(f, a).first << 16 | converted(f, b).first) \
    CLAMPS(RECORDED2, "cvt" round, T "x2.f32", PAIR, F32)
#define EIGHT_BITS(relu, T)                                                                        \
    RECORDED2("cvt.rn.satfinite" relu T ".f32", I16, F32)                                          \
    RECORDED1("cvt.rn.satfinite" relu T ".f16x2", I16, F16X2)                                      \
    RECORDED1("cvt.rn" relu ".f16x2" T, F16X2, I16)

FORM_TABLE
{
    PREPARE_CELLS();
    ONLY_F16("", ".f16", F16, SETP_SINGLE) ONLY_F16(".ftz", ".f16", F16, SETP_SINGLE)
    ONLY_F16("", ".f16x2", F16X2, SETP_PAIR) ONLY_F16(".ftz", ".f16x2", F16X2, SETP_PAIR)
    BOTH_FORMATS("", ".bf16", BF16) BOTH_FORMATS("", ".bf16x2", BF16X2)
    MUL_THEN_ADD(".f16", F16) MUL_THEN_ADD(".f16x2", F16X2)
    OP2("set.eq.u16.f16", I16, F16, F16, half_set(f, a, b))
    OP2("set.lt.f16.f32", F16, F32, F32, half_set(f, a, b))
    OP1("ex2.approx.f16", F16, F16, within_ulps(f, exp2l(f.real(a)), 1))
    OP1("tanh.approx.f16", F16, F16, isnan(f.real(a)) ? 0x7fff : near(tanhl(f.real(a)), exp2(-10.987)))
    OP1("ex2.approx.f16x2", F16X2, F16X2, unbounded()) OP1("tanh.approx.f16x2", F16X2, F16X2, unbounded())
    EVERYWHERE(ATOM_AT, ".add.noftz.f16", F16, SUM.first)
    EVERYWHERE(ATOM_AT, ".add.noftz.f16x2", F16X2, SUM.first)
    EVERYWHERE(RED_AT, ".add.noftz.f16x2", F16X2, SUM.first)

    WITH_WIDE_INTEGERS(".f16", F16) WITH_INTEGER(".u8", I16, ".f16", F16)
    WITH_INTEGER(".s8", I16, ".f16", F16) INTEGER_ROUNDINGS(CVT, "cvt", ".f16.f16", F16, F16)
    ROUNDINGS(CVT, "cvt", ".f16.f64", F16, F64) ROUNDINGS(CVT, "cvt", ".ftz.f16.f32", F16, F32)
    CVT("cvt.rm.f16.f32", F16, F32) CVT("cvt.rp.f16.f32", F16, F32) CVT("cvt.rn.sat.f16.f32", F16, F32)
    CVT("cvt.f32.f16", F32, F16) CVT("cvt.ftz.sat.f32.f16", F32, F16) CVT("cvt.f64.f16", F64, F16)
    CVT("cvt.sat.f16.f16", F16, F16) CVT("cvt.f32.bf16", F32, BF16)
    NARROWING(".rn", ".f16", F16, F16X2) NARROWING(".rz", ".f16", F16, F16X2)
    NARROWING(".rn", ".bf16", BF16, BF16X2) NARROWING(".rz", ".bf16", BF16, BF16X2)
    RECORDED1("cvt.rna.tf32.f32", F32, F32) RECORDED1("cvt.rna.satfinite.tf32.f32", F32, F32)
    EIGHT_BITS("", ".e4m3x2") EIGHT_BITS(".relu", ".e4m3x2")
    EIGHT_BITS("", ".e5m2x2") EIGHT_BITS(".relu", ".e5m2x2")
}
// clang-format on

#include "support/form_main.cuh"
