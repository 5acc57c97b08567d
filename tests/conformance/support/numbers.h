// The host's model of PTX's number formats. A long double holds every value of each exactly.
#pragma once
#include <fenv.h>
#include <math.h>

#include "check.h"

typedef __int128 Wide;
typedef long double Real;

struct Type {
    const char *name;
    int bits;
    bool is_signed;
    int exponent_bits; // 0 for an integer
    int lanes;

    int fraction_bits() const
    {
        return bits - 1 - exponent_bits;
    }
    int bias() const
    {
        return (1 << (exponent_bits - 1)) - 1;
    }
    u64 sign() const
    {
        return 1ull << (bits - 1);
    }
    u64 smallest_normal() const
    {
        return 1ull << fraction_bits();
    }
    u64 infinity() const
    {
        return sign() - smallest_normal();
    }
    u64 magnitude(u64 x) const
    {
        return x & (sign() - 1);
    }
    bool is_nan(u64 x) const
    {
        return exponent_bits && magnitude(x) > infinity();
    }
    u64 flush(u64 x) const
    {
        return magnitude(x) < smallest_normal() ? x & sign() : x;
    }
};

static const Type HALF = {"f16", 16, true, 5, 1}, BFLOAT = {"bf16", 16, true, 8, 1},
                  SINGLE = {"f32", 32, true, 8, 1}, DOUBLE = {"f64", 64, true, 11, 1};

// clang-format off
static const Type TYPES[] = {
    HALF, BFLOAT, SINGLE, DOUBLE, {"f16x2", 16, true, 5, 2}, {"bf16x2", 16, true, 8, 2},
    {"b16", 16}, {"b32", 32}, {"b64", 64}, {"u8", 8}, {"u16", 16}, {"u32", 32}, {"u64", 64},
    {"s8", 8, true}, {"s16", 16, true}, {"s32", 32, true}, {"s64", 64, true},
};
// clang-format on

inline u64 low_bits(Wide x, int bits)
{
    return x & (((Wide)1 << bits) - 1);
}

inline Wide extend(Wide x, int bits, bool is_signed)
{
    Wide low = low_bits(x, bits);
    return is_signed && low >> (bits - 1) ? low - ((Wide)1 << bits) : low;
}

inline Wide saturate(Wide x, int bits, bool is_signed)
{
    Wide high = ((Wide)1 << (bits - is_signed)) - 1, low = is_signed ? -high - 1 : 0;
    return x < low ? low : x > high ? high : x;
}

inline Real decode(const Type &type, u64 x)
{
    int exponent = type.magnitude(x) >> type.fraction_bits();
    u64 significand = low_bits(x, type.fraction_bits()) | (exponent ? type.smallest_normal() : 0);
    int scale = (exponent ? exponent : 1) - type.bias() - type.fraction_bits();
    Real value = type.is_nan(x)                         ? NAN
                 : type.magnitude(x) == type.infinity() ? INFINITY
                                                        : ldexpl(significand, scale);
    return x & type.sign() ? -value : value;
}

// Rounds in the host's current rounding mode.
inline u64 encode(const Type &type, Real value)
{
    u64 sign = signbit(value) ? type.sign() : 0;
    if (isnan(value)) {
        return type.sign() - 1;
    }
    if (value == 0 || isinf(value)) {
        return sign | (value == 0 ? 0 : type.infinity());
    }
    int exponent = max(ilogbl(value), 1 - type.bias());
    u64 significand = fabsl(rintl(ldexpl(value, type.fraction_bits() - exponent)));
    Wide magnitude = ((Wide)(exponent + type.bias() - 1) << type.fraction_bits()) + significand;
    if (magnitude < type.infinity()) {
        return sign | magnitude;
    }
    bool outward = fegetround() == FE_TONEAREST || fegetround() == (sign ? FE_DOWNWARD : FE_UPWARD);
    return sign | (type.infinity() - !outward);
}
