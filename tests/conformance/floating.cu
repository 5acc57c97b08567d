// f32 and f64 arithmetic, exact and approximate.
#include "support/float_models.h"
#include "support/form_table.cuh"

// The host's IEEE arithmetic in the form's own precision, so that nothing is rounded twice.
template <class T> Real compute(char operation, T a, T b, T c)
{
    return operation == '+'   ? a + b
           : operation == '-' ? a - b
           : operation == '*' ? a * b
           : operation == '/' ? a / b
           : operation == 'r' ? 1 / a
           : operation == 's' ? sqrt(a)
                              : fma(a, b, c);
}

inline Expected ieee(const Form &f, char operation, Wide a, Wide b = 0, Wide c = 0)
{
    Real x = f.real(a), y = f.real(b), z = f.real(c);
    return f.rounded(f.type.bits == 32 ? compute<float>(operation, x, y, z)
                                       : compute<double>(operation, x, y, z));
}

inline Expected quotient(const Form &f, Wide a, Wide b)
{
    Real x = f.real(a), y = f.real(b);
    if (f.has("approx") && isfinite(y) && fabsl(y) > 0x1p126) {
        return encode(f.type, x * copysignl(0, y));
    }
    if (f.has("approx") && y != 0 && fabsl(y) < 0x1p-126) {
        return unbounded();
    }
    return within_ulps(f, x / y, 2);
}

inline Expected wave(const Form &f, Real (*function)(Real), Wide a)
{
    Real x = f.real(a);
    if (x == 0 || !isfinite(x)) {
        return encode(f.type, function(x));
    }
    return fabsl(x) > 100 * M_PI ? unbounded()
                                 : near(function(x), exp2(fabsl(x) > 2 * M_PI ? -14.7 : -20.5));
}

inline Expected logarithm(const Form &f, Real x)
{
    return x > 0.5 && x < 2 ? near(log2l(x), 0x1p-22) : relative(f, log2l(x), 0x1p-22);
}

// The manual gives these no bound, but says that they work on the upper 32 bits.
inline Expected gross(const Form &f, Wide a, bool root)
{
    Real x = f.real(a >> 32 << 32);
    return relative(f, 1 / (root ? sqrtl(x) : x), 0x1p-19);
}

// clang-format off
#define ARITHMETIC(T, K)                                                                           \
    OP2("add" T, K, K, K, ieee(f, '+', a, b)) ROUNDINGS(OP2, "add", T, K, K, K, ieee(f, '+', a, b)) \
    OP2("sub" T, K, K, K, ieee(f, '-', a, b)) ROUNDINGS(OP2, "sub", T, K, K, K, ieee(f, '-', a, b)) \
    OP2("mul" T, K, K, K, ieee(f, '*', a, b)) ROUNDINGS(OP2, "mul", T, K, K, K, ieee(f, '*', a, b)) \
    ROUNDINGS(OP3, "fma", T, K, K, K, K, ieee(f, 'f', a, b, c))                                    \
    OP3("mad.rn" T, K, K, K, K, ieee(f, 'f', a, b, c))                                             \
    OP3("mad.rm" T, K, K, K, K, ieee(f, 'f', a, b, c))
#define UNSATURATED(T, K)                                                                          \
    ROUNDINGS(OP2, "div", T, K, K, K, ieee(f, '/', a, b))                                          \
    ROUNDINGS(OP1, "rcp", T, K, K, ieee(f, 'r', a))                                                \
    ROUNDINGS(OP1, "sqrt", T, K, K, ieee(f, 's', a))                                               \
    OP1("abs" T, K, K, encode(f.type, fabsl(f.real(a))))                                           \
    OP1("neg" T, K, K, encode(f.type, -f.real(a)))                                                 \
    EXTREMES(T, K)
#define EXTREMES(T, K)                                                                             \
    OP2("min" T, K, K, K, extreme(f, a, b, false)) OP2("max" T, K, K, K, extreme(f, a, b, true))
#define SIGNS(T, K)                                                                                \
    OP2("copysign" T, K, K, K, (a & f.type.sign()) | f.type.magnitude(b)) OP1("mov" T, K, K, a)
#define ONLY_F32(ftz)                                                                              \
    EXTREMES(ftz ".NaN.f32", F32) EXTREMES(ftz ".xorsign.abs.f32", F32)                            \
    EXTREMES(ftz ".NaN.xorsign.abs.f32", F32)                                                      \
    OP2("div.approx" ftz ".f32", F32, F32, F32, quotient(f, a, b))                                 \
    OP2("div.full" ftz ".f32", F32, F32, F32, quotient(f, a, b))                                   \
    OP1("rcp.approx" ftz ".f32", F32, F32, within_ulps(f, 1 / f.real(a), 1))                       \
    OP1("sqrt.approx" ftz ".f32", F32, F32, relative(f, sqrtl(f.real(a)), 0x1p-23))                \
    OP1("rsqrt.approx" ftz ".f32", F32, F32, relative(f, 1 / sqrtl(f.real(a)), exp2(-22.9)))       \
    OP1("sin.approx" ftz ".f32", F32, F32, wave(f, sinl, a))                                       \
    OP1("cos.approx" ftz ".f32", F32, F32, wave(f, cosl, a))                                       \
    OP1("lg2.approx" ftz ".f32", F32, F32, logarithm(f, f.real(a)))                                \
    OP1("ex2.approx" ftz ".f32", F32, F32,                                                         \
        f.real(a) == 0 ? 0x3f800000 : within_ulps(f, exp2l(f.real(a)), 2))

FORM_TABLE
{
    ARITHMETIC(".f32", F32) ARITHMETIC(".ftz.f32", F32) ARITHMETIC(".sat.f32", F32)
    ARITHMETIC(".ftz.sat.f32", F32) ARITHMETIC(".f64", F64)
    UNSATURATED(".f32", F32) UNSATURATED(".ftz.f32", F32) UNSATURATED(".f64", F64)
    SIGNS(".f32", F32) SIGNS(".f64", F64) ONLY_F32("") ONLY_F32(".ftz")
    OP1("tanh.approx.f32", F32, F32, hyperbolic_tangent(f, a, 0x1p-11))
    OP1("rsqrt.approx.f64", F64, F64, relative(f, 1 / sqrtl(f.real(a)), 0x1p-51))
    OP1("rcp.approx.ftz.f64", F64, F64, gross(f, a, false))
    OP1("rsqrt.approx.ftz.f64", F64, F64, gross(f, a, true))

    IMMEDIATE("add.f32", F32, F32, "0f00000000", ieee(f, '+', a, 0))
    IMMEDIATE("mul.f32", F32, F32, "0.1", ieee(f, '*', a, 0x3dcccccd))
    IMMEDIATE("div.rn.f32", F32, F32, "3.0", ieee(f, '/', a, 0x40400000))
    IMMEDIATE("max.f32", F32, F32, "0f00000000", extreme(f, a, 0, true))
    IMMEDIATE("min.f32", F32, F32, "0f00000000", extreme(f, a, 0, false))
    IMMEDIATE("mul.f64", F64, F64, "-1.5e-3", ieee(f, '*', a, bits_as<u64>(-1.5e-3)))
    IMMEDIATE("sub.f64", F64, F64, "0d3FF0000000000000", ieee(f, '-', a, bits_as<u64>(1.0)))
}
// clang-format on

#include "support/form_main.cuh"
