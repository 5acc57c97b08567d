// Integer arithmetic, carry chains, logic and bit fields.
#include "support/form_table.cuh"

inline Wide high_product(const Form &f, Wide a, Wide b)
{
    return extend((unsigned __int128)a * b >> f.type.bits, f.type.bits, f.type.is_signed);
}

inline Wide low_product(const Form &f, Wide a, Wide b)
{
    return low_bits((unsigned __int128)a * b, f.type.bits);
}

inline Wide product24(const Form &f, Wide a, Wide b)
{
    return extend(a, 24, f.type.is_signed) * extend(b, 24, f.type.is_signed);
}

inline Expected divided(const Form &f, Wide a, Wide b, bool remainder)
{
    if (b == 0 || saturate(a / b, f.type.bits, f.type.is_signed) != a / b) {
        return unspecified();
    }
    return remainder ? a % b : a / b;
}

// The sum or difference of two words and a carry, and the carry or borrow out of it.
inline Expected carried(const Form &f, Wide a, int sign, Wide b, Wide carry)
{
    Wide total = low_bits(a, f.type.bits) + sign * (low_bits(b, f.type.bits) + carry);
    return {total, (u32)(total >> f.type.bits)};
}

// Elements of `bits` bits of a times the bytes of b, from the given one on.
inline Wide dot(const Form &f, Wide a, Wide b, int bits, int first_byte)
{
    Wide sum = 0;
    for (int i = 0; i < 32 / bits; i++) {
        sum += extend(a >> bits * i, bits, f.to.is_signed) *
               extend(b >> 8 * (first_byte + i), 8, f.type.is_signed);
    }
    return sum;
}

inline int bit_length(Wide x)
{
    return x ? 64 - __builtin_clzll(x) : 0;
}

inline Wide find_top_bit(const Form &f, Wide a)
{
    int position = bit_length(a < 0 ? ~a : a) - 1;
    return position >= 0 && f.has("shiftamt") ? f.type.bits - 1 - position : position;
}

inline Wide find_nth_bit(u32 mask, int base, int offset)
{
    if (offset == 0) {
        return mask >> base & 1 ? base : -1;
    }
    for (int at = base, left = abs(offset); at >= 0 && at < 32; at += offset > 0 ? 1 : -1) {
        if (mask >> at & 1 && --left == 0) {
            return at;
        }
    }
    return -1;
}

inline Wide reversed(Wide a, int bits)
{
    return bits ? (a & 1) << (bits - 1) | reversed(a >> 1, bits - 1) : 0;
}

inline Wide extracted(const Form &f, Wide a, int position, int length)
{
    return length ? extend(a >> min(position, 64), min(length, 64), f.type.is_signed) : 0;
}

inline Wide inserted(Wide a, Wide b, int position, int length)
{
    u64 mask = position < 64 ? low_bits(-1, min(length, 64)) << position : 0;
    return (b & ~mask) | ((u64)a << position % 64 & mask);
}

inline int amount(const Form &f, u32 count)
{
    return f.has("clamp") ? min(count, 32u) : count % 32;
}

inline Wide joined(Wide low, Wide high)
{
    return (u64)high << 32 | (u32)low;
}

inline Wide permuted(Wide a, Wide b, u32 selector)
{
    u32 result = 0;
    for (int i = 0; i < 4; i++, selector >>= 4) {
        u32 byte = (u8)(joined(a, b) >> 8 * (selector & 7));
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

inline Wide pick(Wide index, u32 first, u32 second, u32 third, u32 fourth)
{
    const u32 choices[] = {first, second, third, fourth};
    return choices[index & 3];
}

inline Wide looked_up(Wide a, Wide b, Wide c, int table)
{
    Wide result = 0;
    for (int row = 0; row < 8; row++) {
        result |=
            table >> row & 1 ? (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) : 0;
    }
    return result;
}

// clang-format off
#define ARITHMETIC(T, K)                                                                           \
    OP2("add" T, K, K, K, a + b) OP2("sub" T, K, K, K, a - b)                                      \
    OP2("mul.lo" T, K, K, K, low_product(f, a, b)) OP2("mul.hi" T, K, K, K, high_product(f, a, b)) \
    OP2("div" T, K, K, K, divided(f, a, b, false)) OP2("rem" T, K, K, K, divided(f, a, b, true))   \
    OP2("min" T, K, K, K, a < b ? a : b) OP2("max" T, K, K, K, a > b ? a : b)                      \
    OP3("mad.lo" T, K, K, K, K, low_product(f, a, b) + c)                                          \
    OP3("mad.hi" T, K, K, K, K, high_product(f, a, b) + c)                                         \
    OP3("sad" T, K, K, K, K, c + (a < b ? b - a : a - b))                                          \
    OP2("shr" T, K, K, COUNT, a >> min((u32)b, 64u))                                               \
    IMMEDIATE("div" T, K, K, "7", a / 7) IMMEDIATE("rem" T, K, K, "8", a % 8)                      \
    IMMEDIATE("shr" T, K, K, "70", a >> 70)
#define WIDENING(T, K, W)                                                                          \
    OP2("mul.wide" T, W, K, K, a * b) OP3("mad.wide" T, W, K, K, W, a * b + c)
#define SIGNED(T, K)                                                                               \
    OP1("abs" T, K, K, a < 0 ? -a : a) OP1("neg" T, K, K, -a) IMMEDIATE("div" T, K, K, "-4", a / -4)
#define ONLY_32(T)                                                                                 \
    OP2("mul24.lo" T, I32, I32, I32, product24(f, a, b))                                           \
    OP2("mul24.hi" T, I32, I32, I32, product24(f, a, b) >> 16)                                     \
    OP3("mad24.lo" T, I32, I32, I32, I32, product24(f, a, b) + c)                                  \
    OP3("mad24.hi" T, I32, I32, I32, I32, (product24(f, a, b) >> 16) + c)                          \
    DOTS(T ".u32") DOTS(T ".s32")                                                                  \
    OP2("szext.clamp" T, I32, I32, COUNT, extracted(f, a, 0, amount(f, b)))                        \
    OP2("szext.wrap" T, I32, I32, COUNT, extracted(f, a, 0, amount(f, b)))
#define DOTS(T)                                                                                    \
    OP3("dp4a" T, I32, I32, I32, I32, dot(f, a, b, 8, 0) + c)                                      \
    OP3("dp2a.lo" T, I32, I32, I32, I32, dot(f, a, b, 16, 0) + c)                                  \
    OP3("dp2a.hi" T, I32, I32, I32, I32, dot(f, a, b, 16, 2) + c)

// The carry comes in from the predicate d and goes out to q. Without .cc it must pass unchanged.
#define CARRY_IN "selp.b32 t32, 1, 0, dp; add.cc.u32 t32, t32, 0xffffffff;"
#define BORROW_IN "selp.b32 t32, 1, 0, dp; sub.cc.u32 t32, 0, t32;"
#define SUM(name, K, model)                                                                        \
    FORM(name, CARRY_IN name " " REG(r, K) "," REG(a, K) "," REG(b, K) "; addc.u32 q32, 0, 0",     \
         model, K, I32, K, K, NONE, PRED)
#define DIFFERENCE(name, K, model)                                                                 \
    FORM(name, BORROW_IN name " " REG(r, K) "," REG(a, K) "," REG(b, K) "; subc.u32 q32, 0, 0",    \
         model, K, I32, K, K, NONE, PRED)
#define MAD(name, K, model)                                                                        \
    FORM(name, CARRY_IN name " " REG(r, K) "," REG(a, K) "," REG(b, K) "," REG(c, K)               \
         "; addc.u32 q32, 0, 0", model, K, I32, K, K, K, PRED)
#define MADS(half, T, K, product)                                                                  \
    MAD("mad" half ".cc" T, K, carried(f, product(f, a, b), 1, c, 0))                              \
    MAD("madc" half ".cc" T, K, carried(f, product(f, a, b), 1, c, d))                             \
    MAD("madc" half T, K, Expected(product(f, a, b) + c + d, d))
#define CARRIES(T, K)                                                                              \
    SUM("add.cc" T, K, carried(f, a, 1, b, 0)) SUM("addc.cc" T, K, carried(f, a, 1, b, d))         \
    SUM("addc" T, K, Expected(a + b + d, d)) DIFFERENCE("sub.cc" T, K, carried(f, a, -1, b, 0))    \
    DIFFERENCE("subc.cc" T, K, carried(f, a, -1, b, d))                                            \
    DIFFERENCE("subc" T, K, Expected(a - b - d, -d))                                               \
    MADS(".lo", T, K, low_product) MADS(".hi", T, K, high_product)

#define LOGIC(T, K)                                                                                \
    OP2("and" T, K, K, K, a & b) OP2("or" T, K, K, K, a | b) OP2("xor" T, K, K, K, a ^ b)          \
    OP1("not" T, K, K, ~a) OP1("mov" T, K, K, a)
#define BITS(T, K)                                                                                 \
    LOGIC(T, K) OP1("cnot" T, K, K, a == 0) OP2("shl" T, K, K, COUNT, b < 64 ? (u64)a << b : 0)    \
    OP2("shr" T, K, K, COUNT, a >> min((u32)b, 64u)) IMMEDIATE("shl" T, K, K, "64", 0)
#define WORD_BITS(T, K)                                                                            \
    OP1("popc" T, I32, K, __builtin_popcountll(a))                                                 \
    OP1("clz" T, I32, K, f.type.bits - bit_length(a))                                              \
    OP1("brev" T, K, K, reversed(a, f.type.bits))                                                  \
    OP4("bfi" T, K, K, K, BYTE, BYTE, inserted(a, b, c, d))
#define FIELDS(T, K)                                                                               \
    OP1("bfind" T, I32, K, find_top_bit(f, a)) OP1("bfind.shiftamt" T, I32, K, find_top_bit(f, a)) \
    OP3("bfe" T, K, K, BYTE, BYTE, extracted(f, a, b, c))                                          \
    IMMEDIATE("bfe" T, K, K, "5,9", extracted(f, a, 5, 9))
#define MODES(mode)                                                                                \
    OP3("shf.l" mode ".b32", I32, I32, I32, COUNT, joined(a, b) << amount(f, c) >> 32)             \
    OP3("shf.r" mode ".b32", I32, I32, I32, COUNT, joined(a, b) >> amount(f, c))                   \
    OP2("bmsk" mode ".b32", I32, COUNT, COUNT, inserted(-1, 0, amount(f, a), amount(f, b)))
#define PRMT(mode, ...) OP3("prmt.b32" mode, I32, I32, I32, I32, permuted(a, b, pick(c, __VA_ARGS__)))
#define PRMT_BY(selector)                                                                          \
    FORM("prmt.b32 a,b," #selector, "prmt.b32 r32, a32, b32, " #selector,                          \
         permuted(a, b, selector), I32, NONE, I32, I32)
#define LOP3(table)                                                                                \
    FORM("lop3.b32 a,b,c," #table, "lop3.b32 r32, a32, b32, c32, " #table,                         \
         looked_up(a, b, c, table), I32, NONE, I32, I32, I32)

FORM_TABLE
{
    ARITHMETIC(".u16", I16) ARITHMETIC(".s16", I16) ARITHMETIC(".u32", I32) ARITHMETIC(".s32", I32)
    ARITHMETIC(".u64", I64) ARITHMETIC(".s64", I64)
    WIDENING(".u16", I16, I32) WIDENING(".s16", I16, I32)
    WIDENING(".u32", I32, I64) WIDENING(".s32", I32, I64)
    SIGNED(".s16", I16) SIGNED(".s32", I32) SIGNED(".s64", I64) ONLY_32(".u32") ONLY_32(".s32")
    OP2("add.sat.s32", I32, I32, I32, saturate(a + b, 32, true))
    OP2("sub.sat.s32", I32, I32, I32, saturate(a - b, 32, true))
    OP3("mad.hi.sat.s32", I32, I32, I32, I32, saturate(high_product(f, a, b) + c, 32, true))
    OP3("mad24.hi.sat.s32", I32, I32, I32, I32, saturate((product24(f, a, b) >> 16) + c, 32, true))

    CARRIES(".u32", I32) CARRIES(".s32", I32) CARRIES(".u64", I64) CARRIES(".s64", I64)
    FORM("sub.cc.u32 then addc", "sub.cc.u32 r32, a32, b32; addc.u32 q32, 0, 0", unspecified(),
         I32, I32, I32, I32)
    FORM("add.cc.u32 then subc", "add.cc.u32 r32, a32, b32; subc.u32 q32, 0, 0", unspecified(),
         I32, I32, I32, I32)
    FORM("add.cc.u32 guarded", CARRY_IN "@cp add.cc.u32 t32, a32, b32; addc.u32 r32, 0, 0",
         c ? (a + b) >> 32 : d, I32, NONE, I32, I32, PRED, PRED)

    LOGIC(".pred", PRED) BITS(".b16", I16) BITS(".b32", I32) BITS(".b64", I64)
    WORD_BITS(".b32", I32) WORD_BITS(".b64", I64)
    FIELDS(".u32", I32) FIELDS(".s32", I32) FIELDS(".u64", I64) FIELDS(".s64", I64)
    OP3("fns.b32", I32, I32, LANE, STEP, find_nth_bit(a, b, c))
    MODES(".clamp") MODES(".wrap")
    OP3("prmt.b32", I32, I32, I32, I32, permuted(a, b, c))
    PRMT(".f4e", 0x3210, 0x4321, 0x5432, 0x6543) PRMT(".b4e", 0x5670, 0x6701, 0x7012, 0x0123)
    PRMT(".rc8", 0x0000, 0x1111, 0x2222, 0x3333) PRMT(".ecl", 0x3210, 0x3211, 0x3222, 0x3333)
    PRMT(".ecr", 0x0000, 0x1110, 0x2210, 0x3210) PRMT(".rc16", 0x1010, 0x3232, 0x1010, 0x3232)
    PRMT_BY(0x0123) PRMT_BY(0x7531) PRMT_BY(0x8880) PRMT_BY(0xf7b3)
    LOP3(0x00) LOP3(0xff) LOP3(0x80) LOP3(0xfe) LOP3(0x96) LOP3(0xe8) LOP3(0xca) LOP3(0x1b)

    FORM("mov.b32 {a,b}", "mov.b32 r32, {a16, b16}", a | b << 16, I32, NONE, I16, I16)
    FORM("mov.b64 {a,b}", "mov.b64 r64, {a32, b32}", joined(a, b), I64, NONE, I32, I32)
    FORM("mov.b64 {a,b,c,d}", "mov.b64 r64, {a16, b16, c16, d16}",
         a | b << 16 | c << 32 | d << 48, I64, NONE, I16, I16, I16, I16)
    FORM("mov.b32 {r,q}", "mov.b32 {r16, q16}, a32", Expected(a, a >> 16), I16, I16, I32)
    FORM("mov.b64 {r,q}", "mov.b64 {r32, q32}, a64", Expected(a, a >> 32), I32, I32, I64)
    FORM("mov.b64 {_,r,_,q}", "mov.b64 {_, r16, _, q16}, a64", Expected(a >> 16, a >> 48),
         I16, I16, I64)
    FORM("and.pred a,!b", "and.pred rp, ap, !bp", a & !b, PRED, NONE, PRED, PRED)
    FORM("add.u32 guarded", "mov.b32 r32, a32; @cp add.u32 r32, r32, b32; @!cp not.b32 r32, r32",
         c ? a + b : ~a, I32, NONE, I32, I32, PRED)
}
// clang-format on

#include "support/form_main.cuh"
