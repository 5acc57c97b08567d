// cvt between the integer types, f32 and f64.
#include "support/float_models.h"
#include "support/form_table.cuh"

// clang-format off
#define CVT(name, R, A) OP1(name, R, A, converted(f, a))
#define FROM_INTEGER(T, K)                                                                         \
    CVT("cvt.u8" T, I16, K) CVT("cvt.s8" T, I16, K) CVT("cvt.u16" T, I16, K)                       \
    CVT("cvt.s16" T, I16, K) CVT("cvt.u32" T, I32, K) CVT("cvt.s32" T, I32, K)                     \
    CVT("cvt.u64" T, I64, K) CVT("cvt.s64" T, I64, K)                                              \
    ROUNDINGS(CVT, "cvt", ".f32" T, F32, K) ROUNDINGS(CVT, "cvt", ".f64" T, F64, K)                \
    CVT("cvt.rn.ftz.sat.f32" T, F32, K) CVT("cvt.rn.sat.f64" T, F64, K)
#define TO_INTEGER(T, K)                                                                           \
    INTEGER_ROUNDINGS(CVT, "cvt", T ".f32", K, F32)                                                \
    INTEGER_ROUNDINGS(CVT, "cvt", ".ftz" T ".f32", K, F32) CVT("cvt.rzi.sat" T ".f32", K, F32)     \
    INTEGER_ROUNDINGS(CVT, "cvt", T ".f64", K, F64) CVT("cvt.rni.sat" T ".f64", K, F64)
#define INTEGER(T, K) FROM_INTEGER(T, K) TO_INTEGER(T, K)

// .sat is legal only where the source has values that the destination lacks.
#define SAT(to, R, from, A) CVT("cvt.sat" to from, R, A)
#define SAT_FROM_64(to, R) SAT(to, R, ".u64", I64) SAT(to, R, ".s64", I64)
#define SAT_FROM_32(to, R) SAT(to, R, ".u32", I32) SAT(to, R, ".s32", I32) SAT_FROM_64(to, R)
#define SAT_FROM_16(to, R) SAT(to, R, ".u16", I16) SAT(to, R, ".s16", I16) SAT_FROM_32(to, R)

#define FLOATS(modifiers)                                                                          \
    CVT("cvt" modifiers ".f32.f32", F32, F32) CVT("cvt" modifiers ".f64.f32", F64, F32)            \
    INTEGER_ROUNDINGS(CVT, "cvt", modifiers ".f32.f32", F32, F32)                                  \
    ROUNDINGS(CVT, "cvt", modifiers ".f32.f64", F32, F64)
#define DOUBLES(modifiers)                                                                         \
    CVT("cvt" modifiers ".f64.f64", F64, F64)                                                      \
    INTEGER_ROUNDINGS(CVT, "cvt", modifiers ".f64.f64", F64, F64)

// Registers may be wider than the types: the source is cut and the result extended.
#define WIDE(name, R, A)                                                                           \
    FORM(name " " REG(r, R) "," REG(a, A), name " " REG(r, R) "," REG(a, A), converted(f, a), R, NONE, A)

FORM_TABLE
{
    INTEGER(".u8", I16) INTEGER(".s8", I16) INTEGER(".u16", I16) INTEGER(".s16", I16)
    INTEGER(".u32", I32) INTEGER(".s32", I32) INTEGER(".u64", I64) INTEGER(".s64", I64)

    SAT(".u8", I16, ".s8", I16) SAT_FROM_16(".u8", I16)
    SAT(".s8", I16, ".u8", I16) SAT_FROM_16(".s8", I16)
    SAT(".u16", I16, ".s8", I16) SAT(".u16", I16, ".s16", I16) SAT_FROM_32(".u16", I16)
    SAT(".s16", I16, ".u16", I16) SAT_FROM_32(".s16", I16)
    SAT(".u32", I32, ".s8", I16) SAT(".u32", I32, ".s16", I16) SAT(".u32", I32, ".s32", I32)
    SAT_FROM_64(".u32", I32) SAT(".s32", I32, ".u32", I32) SAT_FROM_64(".s32", I32)
    SAT(".u64", I64, ".s8", I16) SAT(".u64", I64, ".s16", I16) SAT(".u64", I64, ".s32", I32)
    SAT(".u64", I64, ".s64", I64) SAT(".s64", I64, ".u64", I64)

    FLOATS("") FLOATS(".ftz") FLOATS(".sat") FLOATS(".ftz.sat") DOUBLES("") DOUBLES(".sat")

    WIDE("cvt.s32.s8", I32, I32) WIDE("cvt.u32.u8", I32, I32) WIDE("cvt.s32.s16", I32, I32)
    WIDE("cvt.s64.s8", I64, I64) WIDE("cvt.s64.s32", I64, I64) WIDE("cvt.u64.u16", I64, I64)
    WIDE("cvt.s8.u32", I32, I32) WIDE("cvt.u8.s32", I32, I32) WIDE("cvt.s16.s32", I64, I32)
    WIDE("cvt.u16.s8", I32, I32) WIDE("cvt.sat.s8.s32", I32, I32) WIDE("cvt.s32.u64", I64, I64)
    WIDE("cvt.rzi.s8.f32", I32, F32) WIDE("cvt.rzi.u16.f32", I32, F32)
    WIDE("cvt.rzi.s16.f64", I32, F64) WIDE("cvt.rn.f32.s8", F32, I32)
}
// clang-format on

#include "support/form_main.cuh"
