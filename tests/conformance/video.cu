// The scalar and SIMD video instructions, and cvt.pack.
#include "support/form_table.cuh"
#include "support/video_model.h"

inline Wide packed(Wide a, Wide b, Wide rest, int bits, bool is_signed)
{
    return rest << 2 * bits | low_bits(saturate(a, bits, is_signed), bits) << bits |
           low_bits(saturate(b, bits, is_signed), bits);
}

// clang-format off
#define VIDEO(text, B) FORM(text, text, video(f, a, b, c), I32, NONE, I32, B, I32)
#define SCALAR(op, mode, B)                                                                        \
    VIDEO(op mode " r32, a32, b32", B) VIDEO(op ".sat" mode " r32, a32, b32", B)                   \
    VIDEO(op ".sat" mode ".add r32, a32.b1, b32.b0, c32", B)                                       \
    VIDEO(op mode ".min r32, a32.h1, b32.h0, c32", B) VIDEO(op mode ".max r32, a32, b32, c32", B)  \
    VIDEO(op ".sat" mode " r32.b2, a32.h0, b32.b3, c32", B)                                        \
    VIDEO(op ".sat" mode " r32.h1, a32, b32, c32", B) VIDEO(op mode " r32.h0, a32.b2, b32, c32", B)
#define SIMD(op, T)                                                                                \
    VIDEO(op "2" T " r32, a32, b32, c32", I32) VIDEO(op "2" T ".sat r32, a32, b32, c32", I32)      \
    VIDEO(op "2" T ".add r32, a32, b32, c32", I32)                                                 \
    VIDEO(op "2" T ".sat r32.h1, a32.h03, b32.h21, c32", I32)                                      \
    VIDEO(op "4" T " r32, a32, b32, c32", I32) VIDEO(op "4" T ".sat r32, a32, b32, c32", I32)      \
    VIDEO(op "4" T ".add r32.b310, a32, b32, c32", I32)                                            \
    VIDEO(op "4" T " r32.b20, a32.b0716, b32.b5243, c32", I32)
#define BOTH(op, T) SCALAR(op T, "", I32) SIMD(op, T)
#define TYPED(T)                                                                                   \
    BOTH("vadd", T) BOTH("vsub", T) BOTH("vabsdiff", T) BOTH("vmin", T) BOTH("vmax", T)            \
    SIMD("vavrg", T) VIDEO("vmad" T " r32, a32, b32, c32", I32)                                    \
    VIDEO("vmad" T ".sat r32, a32, b32, c32", I32) VIDEO("vmad" T ".sat r32, -a32.h0, b32.h1, c32", I32) \
    VIDEO("vmad" T ".sat.shr7 r32, a32.b1, b32, -c32", I32)                                        \
    VIDEO("vmad" T ".po.shr15 r32, a32.h0, b32.h0, c32", I32)
#define SHIFTS(T)                                                                                  \
    SCALAR("vshl" T ".u32", ".clamp", COUNT) SCALAR("vshl" T ".u32", ".wrap", COUNT)               \
    SCALAR("vshr" T ".u32", ".clamp", COUNT) SCALAR("vshr" T ".u32", ".wrap", COUNT)
#define SET(T)                                                                                     \
    VIDEO("vset" T " r32, a32, b32", I32) VIDEO("vset" T ".add r32, a32.b0, b32.h1, c32", I32)     \
    VIDEO("vset" T " r32.b1, a32, b32, c32", I32) VIDEO("vset2" T " r32, a32, b32, c32", I32)      \
    VIDEO("vset2" T ".add r32.h0, a32.h12, b32, c32", I32) VIDEO("vset4" T " r32, a32, b32, c32", I32) \
    VIDEO("vset4" T ".add r32, a32, b32, c32", I32) VIDEO("vset4" T " r32.b31, a32, b32.b4444, c32", I32)
#define PACK(T, bits, is_signed)                                                                   \
    FORM("cvt.pack.sat" T ".s32.b32", "cvt.pack.sat" T ".s32.b32 r32, a32, b32, c32",              \
         packed((int)a, (int)b, c, bits, is_signed), I32, NONE, I32, I32, I32)

FORM_TABLE
{
    TYPED(".u32.u32.u32") TYPED(".s32.s32.s32") TYPED(".u32.s32.u32") TYPED(".s32.u32.s32")
    SHIFTS(".u32.u32") SHIFTS(".s32.s32") SHIFTS(".u32.s32")
    SET(".u32.u32.eq") SET(".s32.s32.ne") SET(".u32.u32.lt") SET(".s32.s32.le") SET(".s32.u32.gt")
    SET(".u32.s32.ge")

    OP2("cvt.pack.sat.u16.s32", I32, I32, I32, packed(a, b, 0, 16, false))
    OP2("cvt.pack.sat.s16.s32", I32, I32, I32, packed(a, b, 0, 16, true))
    PACK(".u8", 8, false) PACK(".s8", 8, true) PACK(".u4", 4, false) PACK(".s4", 4, true)
    PACK(".u2", 2, false) PACK(".s2", 2, true)
}
// clang-format on

#include "support/form_main.cuh"
