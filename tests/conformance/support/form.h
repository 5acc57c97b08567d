// An instruction form, and what the PTX manual says of its result.
#pragma once
#include "operands.h"

struct Expected {
    enum {
        EXACT,
        NEAR,
        UNSPECIFIED,
        UNBOUNDED
    } rule = EXACT;
    u64 first, second; // an expected NaN stands for any NaN
    Real value = 0, tolerance = 0;

    Expected(Wide first, Wide second = 0) : first(first), second(second)
    {
    }
};

// An approximation: checked against the manual's bound, and left out of the hash.
inline Expected near(Real value, Real tolerance)
{
    Expected expected = 0;
    expected.rule = Expected::NEAR;
    expected.value = value;
    expected.tolerance = tolerance;
    return expected;
}

// Only the hardware's record decides.
inline Expected unspecified()
{
    Expected expected = 0;
    expected.rule = Expected::UNSPECIFIED;
    return expected;
}

// An approximation with no stated bound: neither checked nor hashed.
inline Expected unbounded()
{
    Expected expected = 0;
    expected.rule = Expected::UNBOUNDED;
    return expected;
}

struct Lane {
    const Case *warp;
    int id;
};

struct Form;
typedef Expected Model(const Form &f, Wide a, Wide b, Wide c, Wide d, Lane lane);

struct Form {
    const char *name;
    Model *model;
    Kind result, second_result, operands[OPERANDS];

    // Read from the name. `to` is its first type and `type` its last.
    Type to, type;
    int rounding;
    bool ftz, sat;

    bool has(const char *modifier) const
    {
        size_t length = strlen(modifier);
        for (const char *at = name; (at = strstr(at + 1, modifier));) {
            if (at[-1] == '.' && strchr(". ", at[length])) {
                return true;
            }
        }
        return false;
    }

    void read_name()
    {
        for (const char *dot = name; (dot = strchr(dot + 1, '.'));) {
            for (const Type &known : TYPES) {
                size_t length = strlen(known.name);
                if (!strncmp(dot + 1, known.name, length) && strchr(". ", dot[1 + length])) {
                    type = known;
                    to = to.name ? to : known;
                }
            }
        }
        rounding = has("rz") || has("rzi")   ? FE_TOWARDZERO
                   : has("rm") || has("rmi") ? FE_DOWNWARD
                   : has("rp") || has("rpi") ? FE_UPWARD
                                             : FE_TONEAREST;
        ftz = has("ftz");
        sat = has("sat");
    }

    // The value of a floating-point operand.
    Real real(Wide x) const
    {
        return decode(type, ftz ? type.flush(x) : (u64)x);
    }

    // A floating-point result, after rounding, .sat and .ftz.
    Expected rounded(Real value) const
    {
        u64 bits = encode(to, !sat ? value : value > 1 ? 1 : value > 0 ? value : 0);
        // The manual does not say whether what rounds up to the smallest normal is flushed.
        if (ftz && to.magnitude(bits) == to.smallest_normal()) {
            return unspecified();
        }
        return ftz ? to.flush(bits) : bits;
    }
};
