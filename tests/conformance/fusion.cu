// Which multiplies ptxas fuses with the adds that use them. The expected values are read from the
// SASS of ptxas 13.0 for sm_90.
//
// The factors are chosen so that every choice shows in the result: a * b is 1 - e, c * d is
// 1 - 4e, and either rounds to 1. A result is counted in units of e: 0 means nothing was fused,
// 1 that a * b was, 4 that c * d was, with signs that follow from the shape.
#include "support/check.h"

// clang-format off
// X(name, r, s, PTX). r and s are the results;
// n is -1, u is 1, p is false, %5 is b as a parameter, K is b written out.
#define WORK "bar.sync 1; st.volatile.global.u32 [%3], 0; st.volatile.global.u32 [%3], 1;"
#define KEEP(T, x) "st.volatile.global" T " [%3], " x ";"
#define LOOP(body) "L: .pragma \"nounroll\";" body "add.u32 i, i, 1; setp.lt.u32 q, i, %4; @q bra L;"
#define SHAPES(X, T, K)                                                                            \
    X("add", -1, 0, "mul" T " m,a,b; add" T " r,m,n;")                                             \
    X("add, product second", -1, 0, "mul" T " m,a,b; add" T " r,n,m;")                             \
    X("sub", -1, 0, "mul" T " m,a,b; sub" T " r,m,u;")                                             \
    X("sub, product second", 1, 0, "mul" T " m,a,b; sub" T " r,u,m;")                              \
    X("neg", 1, 0, "mul" T " m,a,b; neg" T " w,m; add" T " r,w,u;")                                \
    X("abs", 0, 0, "mul" T " m,a,b; abs" T " w,m; add" T " r,w,n;")                                \
    X("mov", -1, 0, "mul" T " m,a,b; mov" T " w,m; add" T " r,w,n;")                               \
    X("selp", 0, 0, "mul" T " m,a,b; selp" T " w,c,m,p; add" T " r,w,n;")                          \
    X("mul.rn", 0, 0, "mul.rn" T " m,a,b; add" T " r,m,n;")                                        \
    X("add.rn", 0, 0, "mul" T " m,a,b; add.rn" T " r,m,n;")                                        \
    X("two adds", -1, 1, "mul" T " m,a,b; add" T " r,m,n; sub" T " s,u,m;")                        \
    X("add and add.rn", 0, 0, "mul" T " m,a,b; add" T " r,m,n; sub.rn" T " s,u,m;")                \
    X("add and store", 0, 0, "mul" T " m,a,b; add" T " r,m,n;" KEEP(T, "m"))                       \
    X("add and a dead use", -1, 0, "mul" T " m,a,b; add" T " r,m,n; mul" T " w,m,m;")              \
    X("product minus itself", 0, 0, "mul" T " m,a,b; sub" T " r,m,m;")                             \
    X("two equal products", -1, 0, "mul" T " m,a,b; mul" T " w,a,b; sub" T " r,m,w;")              \
    X("two products", -1, 0, "mul" T " m,a,b; mul" T " w,c,d; sub" T " r,m,w;")                    \
    X("two products, swapped", -4, 0, "mul" T " m,a,b; mul" T " w,c,d; sub" T " r,w,m;")           \
    X("two products, first stored", 4, 0, "mul" T " m,a,b; mul" T " w,c,d; sub" T " r,m,w;" KEEP(T, "m")) \
    X("two products, first added again", 4, 0,                                                     \
      "mul" T " m,a,b; mul" T " w,c,d; sub" T " r,m,w; add" T " s,m,n;")                           \
    X("two products, both ways", -1, 1, "mul" T " m,a,b; mul" T " w,c,d; sub" T " r,m,w; sub" T " s,w,m;") \
    X("factor overwritten", -1, 0, "mul" T " m,a,b; mov" T " a,n; add" T " r,m,a;")                \
    X("in place", -1, 0, "mul" T " a,a,b; add" T " a,a,n; mov" T " r,a;")                          \
    X("guarded add", -1, 0, "mul" T " m,a,b; @!p add" T " r,m,n;")                                 \
    X("guarded mul", 0, 0, "mov" T " m,c; @!p mul" T " m,a,b; add" T " r,m,n;")                    \
    X("across a barrier", -1, 0, "mul" T " m,a,b;" WORK "add" T " r,m,n;")                         \
    X("into a branch", 0, 0, "mul" T " m,a,b; @p bra L;" WORK "add" T " r,m,n; L:")                \
    X("across a branch", 0, 0, "mul" T " m,a,b; @p bra L;" WORK "L: add" T " r,m,n;")              \
    X("across a branch, immediate", -1, 0, "mul" T " m,a," K "; @p bra L;" WORK "L: add" T " r,m,n;") \
    X("across a branch, parameter", -1, 0, "mul" T " m,a,%5; @p bra L;" WORK "L: add" T " r,m,n;") \
    X("from two branches", 0, 0, "mul" T " m,a,b; @!p bra L;" WORK "mul" T " m,c,d; L: add" T " r,m,n;") \
    X("into a loop", 0, 0, "mul" T " m,a,b; mov" T " r,n;" LOOP("add" T " r,m,r;"))                \
    X("into a loop, immediate", -1, 0, "mul" T " m,a," K "; mov" T " r,n;" LOOP("add" T " r,m,r;")) \
    X("inside a loop", -1, 0, "mov" T " r,n;" LOOP("mul" T " m,a,b; add" T " r,m,r;"))             \
    X("constant factors", 0, 0, "mov" T " b," K "; mul" T " m,b,b; mov" T " w," K "; mul.rn" T " w,w,w;" \
      "sub" T " r,m,w;")
#define F32_SHAPES(X)                                                                              \
    SHAPES(X, ".f32", "0f3F7FFE00")                                                                \
    X("ftz on both", -1, 0, "mul.ftz.f32 m,a,b; add.ftz.f32 r,m,n;")                               \
    X("ftz on mul", 0, 0, "mul.ftz.f32 m,a,b; add.f32 r,m,n;")                                     \
    X("ftz on add", 0, 0, "mul.f32 m,a,b; add.ftz.f32 r,m,n;")                                     \
    X("sat on mul", 0, 0, "mul.sat.f32 m,a,b; add.f32 r,m,n;")                                     \
    X("sat on sub", 1, 0, "mul.f32 m,a,b; sub.sat.f32 r,u,m;")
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
#define RUN_F32(name, r, s, ptx) SHAPE(".f32", "f", "4", ptx)
#define RUN_F64(name, r, s, ptx) SHAPE(".f64", "d", "8", ptx)
#define DESCRIBE(name, r, s, ptx) {name, r, s},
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

struct Shape {
    const char *name;
    int first, second;
};

#if defined __CUDACC_DEBUG__ || defined NO_FMAD
static const bool FUSES = false;
#else
static const bool FUSES = true;
#endif

static void check_shape(const char *type, Shape shape, double first, double second)
{
    printf("%s %s: %g %g\n", type, shape.name, first, second);
    if (first != FUSES * shape.first || second != FUSES * shape.second) {
        fprintf(stderr, "FAILED %s %s: %g %g, not %d %d\n", type, shape.name, first, second,
                FUSES * shape.first, FUSES * shape.second);
        failures++;
    }
}

template <class T> void test(const char *type, T step, std::initializer_list<Shape> list)
{
    T *out = managed<T>(2 * list.size()), *in = managed<T>(11), unit = step * step;
    const T factors[] = {1 + step, 1 - step, 1 + 2 * step, 1 - 2 * step, -1, 1};
    for (int i = 0; i < 10; i++) {
        in[i] = factors[i % 6];
    }
    from_source<<<1, 1>>>(out, in);
    FINISH();
    check_shape(type, {"add and sub in C++", -1, 4}, out[0] / unit, out[1] / unit);
    check_shape(type, {"two products in C++", -1, 0}, out[2] / unit, 0);
    shapes<<<1, 32>>>(out, in, in + 10, 1, factors[1]);
    FINISH();
    for (Shape shape : list) {
        check_shape(type, shape, out[0] / unit, out[1] / unit);
        out += 2;
    }
}

int main()
{
    test<float>("f32", 0x1p-15, {F32_SHAPES(DESCRIBE)});
    test<double>("f64", 0x1p-30, {F64_SHAPES(DESCRIBE)});
    return failures != 0;
}
