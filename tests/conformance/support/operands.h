// The operands that instruction forms are tried on. A change here changes the recorded hashes.
#pragma once
#include "numbers.h"

// COUNT is a shift or a length, BYTE one below 256, LANE one below 32, STEP a small signed number.
enum Kind {
    NONE,
    PRED,
    I16,
    I32,
    I64,
    COUNT,
    BYTE,
    LANE,
    STEP,
    F16,
    BF16,
    F16X2,
    BF16X2,
    F32,
    F64
};

// Each list starts with what matters most, as a form with many operands takes only the start.
// clang-format off
static const u64 NO_CORNERS[] = {0}, PRED_CORNERS[] = {0, 1};
static const u64 I16_CORNERS[] = {
    0, 1, 0xffff, 0x8000, 0x7fff, 2, 0x1234, 0xfedc, 0xfffe, 0x8001, 3, 7, 0x7f, 0x80, 0xff, 0x100,
    0xff80, 0xff7f, 0xfff9, 0x5555, 0x801, 0x803, 0x4000};
static const u64 I32_CORNERS[] = {
    0, 1, 0xffffffff, 0x80000000, 0x7fffffff, 2, 0x12345678, 0xfedcba98, 0xfffffffe, 0x80000001,
    0x7fffff, 0x800000, 0xffffff, 0x807f01ff, 0x7fff8000, 7, 3, 0xfffffff9, 0x7f, 0x80, 0xff, 0x100,
    0x7fff, 0x8000, 0xffff, 0x10000, 0xffffff80, 0xffffff7f, 0xffff8000, 0xffff7fff, 0x1000001,
    0x1000003, 0xfeffffff, 0x7fffffc0, 0xffffff00, 0x55555555, 0x40000000, 65519, 65520};
static const u64 I64_CORNERS[] = {
    0, 1, ~0ull, 1ull << 63, ~0ull >> 1, 2, 0x123456789abcdef0, 0xfedcba9876543210, ~1ull,
    0x8000000000000001, 0xffffffff, 1ull << 32, 0x7fffffff, 0x80000000, 0xffffffff80000000, 7, 3,
    ~6ull, 0xffffffff7fffffff, 0xffffffff00000000, 0x7f, 0x80, 0xff, 0x100, 0x7fff, 0x8000, 0xffff,
    0x10000, ~0x7full, ~0x80ull, ~0x7fffull, ~0x8000ull, 0x1000001, 0x20000000000001,
    0x20000000000003, 0x1000001000000001, 0x8000008000000001, 0x8000000000000400, 0x7ffffffffffffe00};
static const u64 COUNT_CORNERS[] = {
    0, 1, 31, 32, 33, 64, 8, 0xffffffff, 15, 16, 17, 63, 65, 255, 256, 257, 0x80000000, 0x10001, 24};
static const u64 BYTE_CORNERS[] = {0, 1, 31, 32, 8, 63, 64, 255, 33, 16, 24, 65, 128};
static const u64 LANE_CORNERS[] = {0, 1, 31, 15, 16, 30, 7};
static const u64 STEP_CORNERS[] = {0, 1, 0xffffffff, 2, 0xfffffffe, 32, 0xffffffe0, 33, 0xffffffdf, 5};
static const u64 F16_CORNERS[] = {
    0, 0x8000, 0x3c00, 0xbc00, 0x7c00, 0xfc00, 0x7e12, 1, 0x83ff, 0x400, 0x7bff, 0x3bff, 0x3c01,
    0x401, 0x3bfe, 0xfd01, 0x3800, 0xb800, 0x3e00, 0x4100, 0xc100, 0x1000, 0x4000, 0x4200, 0xfbff,
    0x57f8, 0x5bfc, 0xd808, 0x7800, 0x5f00, 0x5f40, 0x5f41, 0x7b00, 0x7b80, 0x1400, 0x80, 0x7fff};
static const u64 BF16_CORNERS[] = {
    0, 0x8000, 0x3f80, 0xbf80, 0x7f80, 0xff80, 0x7fc5, 1, 0x807f, 0x80, 0x7f7f, 0x3f7f, 0x3f81,
    0x81, 0x3f7e, 0xff81, 0x3f00, 0xbf00, 0x3fc0, 0x4020, 0xc020, 0x3b80, 0x4000, 0x4040, 0xff7f,
    0x4f00, 0xcf00, 0x4f80, 0x5f00, 0x5f80, 0x4780, 0x3300, 0x7fff};
static const u64 F32_CORNERS[] = {
    0, 0x80000000, 0x3f800000, 0xbf800000, 0x7f800000, 0xff800000, 0x7fc12345, 1, 0x807fffff,
    0x00800000, 0x7f7fffff, 0x3f7fffff, 0x3f800001, 0x00800001, 0x3f7ffffe, 0xff812345,
    0x3f000000, 0xbf000000, 0x3fc00000, 0x40200000, 0xc0200000, 0x33800000, 0xb3000000, 0x40000000,
    0x40400000, 0x3dcccccd, 0x41200000, 0xff7fffff, 0x80800000, 0x80000001, 0x00400000, 0x00ffffff,
    0x7e800000, 0x7e800001, 0x7f000000, 0x7fffffff, 0xffc00000, 0x7f800001, 0x1f800000, 0x5f800000,
    // The edges of the integer types, and of f16, bf16, tf32 and the 8-bit formats.
    0x4f000000, 0xcf000000, 0x4effffff, 0xcf000001, 0x4f800000, 0x4f7fffff, 0x5f000000, 0xdf000000,
    0x477fe000, 0x477ff000, 0x477fefff, 0x33000000, 0x33000001, 0x387fe000, 0x3f801000, 0x3f803000,
    0x3f808000, 0x3f818000, 0x43e00000, 0x43e80000, 0x43e80001, 0x47600000, 0x47700000, 0x3a800000,
    0x5effffff, 0xdf000001, 0x5f7fffff, 0x42ff0000, 0xc3008000, 0x437f8000, 0x46ffff00, 0xc7000080,
    0x477fff80, 0x4b000001, 0x4affffff, 0x3effffff, 0xbf7fffff, 0x40490fdb, 0x43000000, 0xc2fc0000,
    0xc2fe0000, 0xc3150000, 0xc3170000, 0x7f7f8000, 0x7f7ff000, 0x00008000, 0x00001000};
static const u64 F64_CORNERS[] = {
    0, 0x8000000000000000, 0x3ff0000000000000, 0xbff0000000000000, 0x7ff0000000000000,
    0xfff0000000000000, 0x7ff8123456789abc, 1, 0x800fffffffffffff, 0x0010000000000000,
    0x7fefffffffffffff, 0x3fefffffffffffff, 0x3ff0000000000001, 0x0010000000000001,
    0x3feffffffffffffe, 0xfff0fedcba987654, 0x3fe0000000000000, 0xbfe0000000000000,
    0x3ff8000000000000, 0x4004000000000000, 0xc004000000000000, 0x3ca0000000000000,
    0xbc90000000000000, 0x4000000000000000, 0x4008000000000000, 0x3fb999999999999a,
    0x4024000000000000, 0xffefffffffffffff, 0x8010000000000000, 0x8000000000000001,
    0x7fe0000000000000, 0x7ff0000000000001, 0xfff8000000000000, 0x7fffffffffffffff,
    // The edges of the integer types, and of f32 and f16.
    0x41dfffffffe00000, 0x41e0000000000000, 0xc1e0000000100000, 0xc1e0000000200000,
    0x41effffffff00000, 0x41f0000000000000, 0x43dfffffffffffff, 0x43e0000000000000,
    0xc3e0000000000000, 0xc3e0000000000001, 0x43efffffffffffff, 0x43f0000000000000,
    0x4330000000000001, 0x432fffffffffffff, 0x3fdfffffffffffff, 0x405fe00000000000,
    0x406ff00000000000, 0x40dfffe000000000, 0x40effff000000000, 0x380fffffffffffff,
    0x380fffffe0000000, 0x380ffffff0000000, 0xb80fffffd0000000, 0x3690000000000000,
    0x3690000000000001, 0x47efffffefffffff, 0x47effffff0000000, 0x3ff0000010000000,
    0x3ff0000030000000, 0x3ff0020000000001, 0x40effe0000000000, 0x3ff0100000000001};

#define CORNERS(list) list, COUNT_OF(list)
static const struct {
    int bits;
    const u64 *corners;
    int corner_count;
    const Type *format; // of a floating-point kind, or of each half of a pair
} KINDS[] = {
    {0, CORNERS(NO_CORNERS)}, {1, CORNERS(PRED_CORNERS)}, {16, CORNERS(I16_CORNERS)},
    {32, CORNERS(I32_CORNERS)}, {64, CORNERS(I64_CORNERS)}, {32, CORNERS(COUNT_CORNERS)},
    {32, CORNERS(BYTE_CORNERS)}, {32, CORNERS(LANE_CORNERS)}, {32, CORNERS(STEP_CORNERS)},
    {16, CORNERS(F16_CORNERS), &HALF}, {16, CORNERS(BF16_CORNERS), &BFLOAT},
    {32, CORNERS(F16_CORNERS), &HALF}, {32, CORNERS(BF16_CORNERS), &BFLOAT},
    {32, CORNERS(F32_CORNERS), &SINGLE}, {64, CORNERS(F64_CORNERS), &DOUBLE},
};
// clang-format on

enum {
    OPERANDS = 4,
    MAX_CORNER_CASES = 4096,
    RANDOM_CASES = 1024,
    BLOCK_SIZE = 128
};
enum {
    MAX_CASES = MAX_CORNER_CASES + RANDOM_CASES
};

struct Case {
    u64 operand[OPERANDS];
};

inline bool is_pair(Kind kind)
{
    return kind == F16X2 || kind == BF16X2;
}

inline u64 corner(Kind kind, int index)
{
    u64 value = KINDS[kind].corners[index];
    return is_pair(kind) ? value | KINDS[kind].corners[(index + 5) % KINDS[kind].corner_count] << 16
                         : value;
}

// The operands of a case share a style, so that they often cancel, tie, underflow or overflow.
inline u64 random_float(const Type &type, int style, int position, Random &random)
{
    u64 bits = low_bits(random.next(), type.bits);
    int top = 2 * type.bias(), near_one = type.bias() - 2 + random.below(5);
    const int exponents[] = {random.below(top + 2),
                             near_one,
                             near_one,
                             min(type.bias() - 2 + random.below(68), top),
                             type.bias() - 12 + random.below(24),
                             position == 1 ? near_one : random.below(4),
                             position == 1 ? near_one : top - random.below(3),
                             random.below(3)};
    int zeros = style == 2 || style == 3 ? random.below(type.fraction_bits() + 1) : 0;
    return (bits & ~type.infinity()) >> zeros << zeros | (u64)exponents[style]
                                                             << type.fraction_bits();
}

inline u64 random_operand(Kind kind, int style, int position, Random &random)
{
    if (const Type *format = KINDS[kind].format) {
        u64 low = random_float(*format, style, position, random);
        return is_pair(kind) ? low | random_float(*format, style, position, random) << 16 : low;
    }
    if (kind == COUNT || kind == BYTE) {
        return random.below(style < 6 ? 34 : 70);
    }
    if (kind == LANE || kind == STEP) {
        return kind == LANE ? random.below(32) : (u32)(random.below(25) - 12);
    }
    u64 bits = random.next();
    if (style >= 4 && KINDS[kind].bits > 1) {
        bits = (long long)bits >> (63 - random.below(KINDS[kind].bits));
    }
    return low_bits(bits, KINDS[kind].bits);
}

inline int grid_size(const Kind *kinds, int limit)
{
    int size = 1;
    for (int i = 0; i < OPERANDS; i++) {
        size *= min(KINDS[kinds[i]].corner_count, limit);
    }
    return size;
}

// The operands of a form: a grid of corners, then random cases up to a whole number of blocks.
struct Cases {
    Case list[MAX_CASES];
    int corner_count, count;

    void fill(const Kind *kinds)
    {
        int limit = 128;
        while (grid_size(kinds, limit) > MAX_CORNER_CASES) {
            limit--;
        }
        corner_count = grid_size(kinds, limit);
        count = (corner_count + RANDOM_CASES) / BLOCK_SIZE * BLOCK_SIZE;
        for (int n = 0; n < corner_count; n++) {
            for (int i = OPERANDS - 1, rest = n; i >= 0; i--) {
                int choices = min(KINDS[kinds[i]].corner_count, limit);
                list[n].operand[i] = corner(kinds[i], rest % choices);
                rest /= choices;
            }
        }
        Random random = {1};
        for (int n = corner_count; n < count; n++) {
            int style = random.below(8);
            for (int i = 0; i < OPERANDS; i++) {
                list[n].operand[i] = random_operand(kinds[i], style, i, random);
            }
        }
    }
};
