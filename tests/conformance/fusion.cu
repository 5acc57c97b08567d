// Which multiplies ptxas fuses with the adds that use them. The record decides.
//
// The factors are chosen so that every choice shows in the result: a * b is 1 - e, c * d is
// 1 - 4e, and either rounds to 1. A result is printed in units of e: 0 means nothing was fused,
// 1 that a * b was, 4 that c * d was, with signs that follow from the shape.
#include "support/check.h"

// clang-format off
// r and s are the results; n is -1, u is 1, p is false, %5 is b as a parameter, K is b written out.
#define WORK "bar.sync 1; st.volatile.global.u32 [%3], 0; st.volatile.global.u32 [%3], 1;"
#define KEEP(T, x) "st.volatile.global" T " [%3], " x ";"
#define LOOP(body) "L: .pragma \"nounroll\";" body "add.u32 i, i, 1; setp.lt.u32 q, i, %4; @q bra L;"
#define SHAPES(X, T, K)                                                                            \
    X("add", "mul" T " m,a,b; add" T " r,m,n;")                                                    \
    X("add, product second", "mul" T " m,a,b; add" T " r,n,m;")                                    \
    X("sub", "mul" T " m,a,b; sub" T " r,m,u;")                                                    \
    X("sub, product second", "mul" T " m,a,b; sub" T " r,u,m;")                                    \
    X("neg", "mul" T " m,a,b; neg" T " w,m; add" T " r,w,u;")                                      \
    X("abs", "mul" T " m,a,b; abs" T " w,m; add" T " r,w,n;")                                      \
    X("mov", "mul" T " m,a,b; mov" T " w,m; add" T " r,w,n;")                                      \
    X("selp", "mul" T " m,a,b; selp" T " w,c,m,p; add" T " r,w,n;")                                \
    X("mul.rn", "mul.rn" T " m,a,b; add" T " r,m,n;")                                              \
    X("add.rn", "mul" T " m,a,b; add.rn" T " r,m,n;")                                              \
    X("two adds", "mul" T " m,a,b; add" T " r,m,n; sub" T " s,u,m;")                               \
    X("add and add.rn", "mul" T " m,a,b; add" T " r,m,n; sub.rn" T " s,u,m;")                      \
    X("add and store", "mul" T " m,a,b; add" T " r,m,n;" KEEP(T, "m"))                             \
    X("add and a dead use", "mul" T " m,a,b; add" T " r,m,n; mul" T " w,m,m;")                     \
    X("product minus itself", "mul" T " m,a,b; sub" T " r,m,m;")                                   \
    X("two equal products", "mul" T " m,a,b; mul" T " w,a,b; sub" T " r,m,w;")                     \
    X("two products", "mul" T " m,a,b; mul" T " w,c,d; sub" T " r,m,w;")                           \
    X("two products, swapped", "mul" T " m,a,b; mul" T " w,c,d; sub" T " r,w,m;")                  \
    X("two products, first stored", "mul" T " m,a,b; mul" T " w,c,d; sub" T " r,m,w;" KEEP(T, "m")) \
    X("two products, first added again",                                                           \
      "mul" T " m,a,b; mul" T " w,c,d; sub" T " r,m,w; add" T " s,m,n;")                           \
    X("two products, both ways", "mul" T " m,a,b; mul" T " w,c,d; sub" T " r,m,w; sub" T " s,w,m;") \
    X("factor overwritten", "mul" T " m,a,b; mov" T " a,n; add" T " r,m,a;")                       \
    X("in place", "mul" T " a,a,b; add" T " a,a,n; mov" T " r,a;")                                 \
    X("guarded add", "mul" T " m,a,b; @!p add" T " r,m,n;")                                        \
    X("guarded mul", "mov" T " m,c; @!p mul" T " m,a,b; add" T " r,m,n;")                          \
    X("across a barrier", "mul" T " m,a,b;" WORK "add" T " r,m,n;")                                \
    X("into a branch", "mul" T " m,a,b; @p bra L;" WORK "add" T " r,m,n; L:")                      \
    X("across a branch", "mul" T " m,a,b; @p bra L;" WORK "L: add" T " r,m,n;")                    \
    X("across a branch, immediate", "mul" T " m,a," K "; @p bra L;" WORK "L: add" T " r,m,n;")     \
    X("across a branch, parameter", "mul" T " m,a,%5; @p bra L;" WORK "L: add" T " r,m,n;")        \
    X("from two branches", "mul" T " m,a,b; @!p bra L;" WORK "mul" T " m,c,d; L: add" T " r,m,n;") \
    X("into a loop", "mul" T " m,a,b; mov" T " r,n;" LOOP("add" T " r,m,r;"))                      \
    X("into a loop, immediate", "mul" T " m,a," K "; mov" T " r,n;" LOOP("add" T " r,m,r;"))       \
    X("inside a loop", "mov" T " r,n;" LOOP("mul" T " m,a,b; add" T " r,m,r;"))                    \
    X("constant factors", "mov" T " b," K "; mul" T " m,b,b; mov" T " w," K "; mul.rn" T " w,w,w;" \
      "sub" T " r,m,w;")
#define F32_SHAPES(X)                                                                              \
    SHAPES(X, ".f32", "0f3F7FFE00")                                                                \
    X("ftz on both", "mul.ftz.f32 m,a,b; add.ftz.f32 r,m,n;")                                      \
    X("ftz on mul", "mul.ftz.f32 m,a,b; add.f32 r,m,n;")                                           \
    X("ftz on add", "mul.f32 m,a,b; add.ftz.f32 r,m,n;")                                           \
    X("sat on mul", "mul.sat.f32 m,a,b; add.f32 r,m,n;")                                           \
    X("sat on sub", "mul.f32 m,a,b; sub.sat.f32 r,u,m;")
#define F64_SHAPES(X) SHAPES(X, ".f64", "0d3FEFFFFFFF800000")

#define SHAPE(T, constraint, size, ptx)                                                            \
    asm volatile("{.reg" T " a,b,c,d,n,u,m,w,r,s; .reg .pred p,q; .reg .u32 i;"                    \
                 "ld.volatile.global" T " a,[%2]; ld.volatile.global" T " b,[%2+" size "];"        \
                 "ld.volatile.global" T " c,[%2+2*" size "]; ld.volatile.global" T " d,[%2+3*" size "];" \
                 "ld.volatile.global" T " n,[%2+4*" size "]; ld.volatile.global" T " u,[%2+5*" size "];" \
                 "mov" T " r,0.0; mov" T " s,0.0; mov.u32 i,0; setp.eq" T " p,a,b;\n"              \
                 ptx "\n mov" T " %0,r; mov" T " %1,s;}"                                           \
                 : "=" constraint(out[0]), "=" constraint(out[1])                                  \
                 : "l"(in), "l"(scratch), "r"(rounds), constraint(k) : "memory");                  \
    out += 2;
#define RUN_F32(name, ptx) SHAPE(".f32", "f", "4", ptx)
#define RUN_F64(name, ptx) SHAPE(".f64", "d", "8", ptx)
#define NAME(name, ptx) name,
// clang-format on

__global__ void shapes(float *out, const float *in, float *scratch, u32 rounds,
                       float k){F32_SHAPES(RUN_F32)}

__global__ void shapes(double *out, const double *in, double *scratch, u32 rounds, double k)
{
    F64_SHAPES(RUN_F64)
}

template <class T> __global__ void from_source(T *out, const T *in)
{
    out[0] = in[0] * in[1] + in[4];
    out[1] = in[5] - in[2] * in[3];
    out[2] = in[6] * in[7] - in[8] * in[9];
}

template <class T> void record(const char *type, T step, std::initializer_list<const char *> names)
{
    T *out = managed<T>(2 * names.size()), *in = managed<T>(11), unit = step * step;
    const T factors[] = {1 + step, 1 - step, 1 + 2 * step, 1 - 2 * step, -1, 1};
    for (int i = 0; i < 10; i++) {
        in[i] = factors[i % 6];
    }
    from_source<<<1, 1>>>(out, in);
    FINISH();
    printf("%s in C++: %g %g %g\n", type, out[0] / unit, out[1] / unit, out[2] / unit);
    shapes<<<1, 32>>>(out, in, in + 10, 1, factors[1]);
    FINISH();
    for (const char *name : names) {
        printf("%s %s: %g %g\n", type, name, out[0] / unit, out[1] / unit);
        out += 2;
    }
}

int main()
{
    record<float>("f32", 0x1p-15, {F32_SHAPES(NAME)});
    record<double>("f64", 0x1p-30, {F64_SHAPES(NAME)});
}
