// setp, set, selp, slct and testp.
#include "support/float_models.h"
#include "support/form_table.cuh"

inline bool holds(const Form &f, Wide a, Wide b)
{
    return f.type.exponent_bits ? compared(f, f.real(a), f.real(b)) : compared(f, a, b);
}

inline Wide set_to(const Form &f, bool truth)
{
    return !truth ? 0 : f.to.exponent_bits ? 0x3f800000 : -1;
}

inline bool is_subnormal(const Form &f, Wide a)
{
    return f.type.flush(a) != a;
}

// clang-format off
#define SETP(test, T, K)                                                                           \
    FORM("setp" test T, "setp" test T " rp|qp," REG(a, K) "," REG(b, K),                           \
         Expected(holds(f, a, b), !holds(f, a, b)), PRED, PRED, K, K)
#define EQUALITY(T, K) SETP(".eq", T, K) SETP(".ne", T, K)
#define ORDER(T, K)                                                                                \
    EQUALITY(T, K) SETP(".lt", T, K) SETP(".le", T, K) SETP(".gt", T, K) SETP(".ge", T, K)
#define UNSIGNED(T, K)                                                                             \
    ORDER(T, K) SETP(".lo", T, K) SETP(".ls", T, K) SETP(".hi", T, K) SETP(".hs", T, K)
#define FLOATING(T, K)                                                                             \
    ORDER(T, K) SETP(".equ", T, K) SETP(".neu", T, K) SETP(".ltu", T, K) SETP(".leu", T, K)        \
    SETP(".gtu", T, K) SETP(".geu", T, K) SETP(".num", T, K) SETP(".nan", T, K)

#define COMBINED(test, op, T, K)                                                                   \
    FORM("setp" test T, "setp" test T " rp|qp," REG(a, K) "," REG(b, K) ", cp",                    \
         Expected(holds(f, a, b) op c, !holds(f, a, b) op c), PRED, PRED, K, K, PRED)              \
    FORM("setp" test T " !c", "setp" test T " rp," REG(a, K) "," REG(b, K) ", !cp",                \
         holds(f, a, b) op !c, PRED, NONE, K, K, PRED)                                             \
    OP3("set" test ".u32" T, I32, K, K, PRED, set_to(f, holds(f, a, b) op c))
#define COMBINATIONS(test, T, K)                                                                   \
    COMBINED(test ".and", &, T, K) COMBINED(test ".or", |, T, K) COMBINED(test ".xor", ^, T, K)

#define SET(head, T, K)                                                                            \
    OP2(head ".u32" T, I32, K, K, set_to(f, holds(f, a, b)))                                       \
    OP2(head ".s32" T, I32, K, K, set_to(f, holds(f, a, b)))                                       \
    OP2(head ".f32" T, F32, K, K, set_to(f, holds(f, a, b)))
#define SELECT(test, T, K)                                                                         \
    SET("set" test, T, K) OP3("selp" T, K, K, K, PRED, c ? a : b)                                  \
    OP3("slct" T ".s32", K, K, K, I32, c >= 0 ? a : b)                                             \
    OP3("slct" T ".f32", K, K, K, F32, f.real(c) >= 0 ? a : b)                                     \
    OP3("slct.ftz" T ".f32", K, K, K, F32, f.real(c) >= 0 ? a : b)

// The manual counts zero as normal.
#define TESTP(T, K)                                                                                \
    OP1("testp.finite" T, PRED, K, isfinite(f.real(a)))                                            \
    OP1("testp.infinite" T, PRED, K, isinf(f.real(a)) != 0)                                        \
    OP1("testp.number" T, PRED, K, !isnan(f.real(a)))                                              \
    OP1("testp.notanumber" T, PRED, K, isnan(f.real(a)))                                           \
    OP1("testp.normal" T, PRED, K, isfinite(f.real(a)) && !is_subnormal(f, a))                     \
    OP1("testp.subnormal" T, PRED, K, is_subnormal(f, a))

FORM_TABLE
{
    EQUALITY(".b16", I16) ORDER(".s16", I16) UNSIGNED(".u16", I16)
    EQUALITY(".b32", I32) ORDER(".s32", I32) UNSIGNED(".u32", I32)
    EQUALITY(".b64", I64) ORDER(".s64", I64) UNSIGNED(".u64", I64)
    FLOATING(".f32", F32) FLOATING(".ftz.f32", F32) FLOATING(".f64", F64)
    COMBINATIONS(".lt", ".s32", I32) COMBINATIONS(".geu", ".f32", F32)
    SELECT(".eq", ".b16", I16) SELECT(".lt", ".s16", I16) SELECT(".hi", ".u16", I16)
    SELECT(".ne", ".b32", I32) SELECT(".ge", ".s32", I32) SELECT(".le", ".u32", I32)
    SELECT(".eq", ".b64", I64) SELECT(".gt", ".s64", I64) SELECT(".lo", ".u64", I64)
    SELECT(".ltu", ".f32", F32) SELECT(".ne", ".f64", F64) SET("set.gt.ftz", ".f32", F32)
    TESTP(".f32", F32) TESTP(".f64", F64)
}
// clang-format on

#include "support/form_main.cuh"
