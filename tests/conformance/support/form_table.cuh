// Tables of instruction forms. A program defines FORM_TABLE { ... }, which the device compiles as
// a switch over inline PTX and the host as a list of names and models, and includes form_main.cuh.
//
// A form's PTX reads a, b, c and d, and writes r and perhaps q. Each is a set of registers, named
// by width (a16, a32, a64, and ap for a predicate), and t is a set for scratch.
// The model is an expression of the Form f, the Lane lane and the operands a to d. Integer
// operands come extended by the signedness of the last type in the name.
#pragma once
#include "form.h"

// clang-format off
#define WIDTH_NONE "p"
#define WIDTH_PRED "p"
#define WIDTH_I16 "16"
#define WIDTH_I32 "32"
#define WIDTH_I64 "64"
#define WIDTH_COUNT "32"
#define WIDTH_BYTE "32"
#define WIDTH_LANE "32"
#define WIDTH_STEP "32"
#define WIDTH_F16 "16"
#define WIDTH_BF16 "16"
#define WIDTH_F16X2 "32"
#define WIDTH_BF16X2 "32"
#define WIDTH_F32 "32"
#define WIDTH_F64 "64"
#define REG(set, kind) #set WIDTH_##kind

#define WIDEN_NONE(x) ""
#define WIDEN_PRED(x) "selp.b64 " x "64, 1, 0, " x "p;"
#define WIDEN_I16(x) "cvt.u64.u16 " x "64, " x "16;"
#define WIDEN_I32(x) "cvt.u64.u32 " x "64, " x "32;"
#define WIDEN_I64(x) ""
#define WIDEN_F16 WIDEN_I16
#define WIDEN_BF16 WIDEN_I16
#define WIDEN_F16X2 WIDEN_I32
#define WIDEN_BF16X2 WIDEN_I32
#define WIDEN_F32 WIDEN_I32
#define WIDEN_F64 WIDEN_I64

#ifdef __CUDA_ARCH__
enum { FIRST_FORM = __COUNTER__ + 1 };
#define FORM_TABLE static __device__ __forceinline__ void run_form(int number)
#define FORM(name, ptx, model, R, Q, ...)                                                          \
    if (number == __COUNTER__ - FIRST_FORM) {                                                      \
        asm volatile(ptx ";" WIDEN_##R("r") WIDEN_##Q("q") ::: "memory");                          \
        return;                                                                                    \
    }
#else
static Form forms[1024];
static int form_count;
#define FORM_TABLE static void list_forms()
#endif

#if defined __clang_analyzer__
// Analysing each model once for every form would take minutes.
#define FORM(...)
#elif !defined __CUDA_ARCH__
#define FORM(name, ptx, model, R, Q, ...)                                                          \
    forms[form_count++] = {name, [](const Form &f, Wide a, Wide b, Wide c, Wide d, Lane lane)      \
                                     -> Expected { return model; }, R, Q, {__VA_ARGS__}};
#endif

// Forms that are one plain instruction: its name, the kinds of its result and operands, its model.
#define OP1(name, R, A, model) FORM(name, name " " REG(r, R) "," REG(a, A), model, R, NONE, A)
#define OP2(name, R, A, B, model)                                                                  \
    FORM(name, name " " REG(r, R) "," REG(a, A) "," REG(b, B), model, R, NONE, A, B)
#define OP3(name, R, A, B, C, model)                                                               \
    FORM(name, name " " REG(r, R) "," REG(a, A) "," REG(b, B) "," REG(c, C), model, R, NONE, A, B, C)
#define OP4(name, R, A, B, C, D, model)                                                            \
    FORM(name, name " " REG(r, R) "," REG(a, A) "," REG(b, B) "," REG(c, C) "," REG(d, D), model,  \
         R, NONE, A, B, C, D)
// An instruction whose last operands are written out.
#define IMMEDIATE(name, R, A, rest, model)                                                         \
    FORM(name " a," rest, name " " REG(r, R) "," REG(a, A) "," rest, model, R, NONE, A)

#define ROUNDINGS(OP, head, tail, ...)                                                             \
    OP(head ".rn" tail, __VA_ARGS__) OP(head ".rz" tail, __VA_ARGS__)                              \
    OP(head ".rm" tail, __VA_ARGS__) OP(head ".rp" tail, __VA_ARGS__)
#define INTEGER_ROUNDINGS(OP, head, tail, ...)                                                     \
    OP(head ".rni" tail, __VA_ARGS__) OP(head ".rzi" tail, __VA_ARGS__)                            \
    OP(head ".rmi" tail, __VA_ARGS__) OP(head ".rpi" tail, __VA_ARGS__)
// clang-format on
