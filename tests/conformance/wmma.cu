// Whole products through wmma's loads and stores, on small integers so that every sum is exact.
#include "support/numbers.h"

enum {
    STRIDE = 128, // in elements
    BYTES = 32 * STRIDE * 8
};

static const Type BIT = {"b1", 1}, S4 = {"s4", 4, true}, U4 = {"u4", 4}, S8 = {"s8", 8, true},
                  U8 = {"u8", 8}, S32 = {"s32", 32, true};

// clang-format off
#define R1(x) "{" x "0}"
#define R2(x) "{" x "0," x "1}"
#define R4(x) "{" x "0," x "1," x "2," x "3}"
#define R8(x) "{" x "0," x "1," x "2," x "3," x "4," x "5," x "6," x "7}"

// X(layouts of A, B, C and D, m, n, k, the mma's ending, then of A and B, of C and of D:
// PTX type, host type and registers)
#define IN_LAYOUTS(X, ...) X(row, col, row, col, __VA_ARGS__) X(col, row, col, row, __VA_ARGS__)
#define GENERAL(X, m, n, a16, b16, a8, b8)                                                         \
    IN_LAYOUTS(X, m, n, 16, ".f16.f16", f16, HALF, 8, 8, f16, HALF, 4, f16, HALF, 4)               \
    X(row, row, row, row, m, n, 16, ".f32.f16", f16, HALF, 8, 8, f16, HALF, 4, f32, SINGLE, 8)     \
    X(col, col, col, col, m, n, 16, ".f16.f32", f16, HALF, 8, 8, f32, SINGLE, 8, f16, HALF, 4)     \
    IN_LAYOUTS(X, m, n, 16, ".f32.bf16.bf16.f32", bf16, BFLOAT, a16, b16, f32, SINGLE, 8, f32, SINGLE, 8) \
    X(row, col, row, col, m, n, 16, ".s32.u8.u8.s32", u8, U8, a8, b8, s32, S32, 8, s32, S32, 8)    \
    X(col, row, col, row, m, n, 16, ".s32.s8.s8.s32", s8, S8, a8, b8, s32, S32, 8, s32, S32, 8)
#define FORMS(X)                                                                                   \
    GENERAL(X, 16, 16, 4, 4, 2, 2) GENERAL(X, 8, 32, 2, 8, 1, 4) GENERAL(X, 32, 8, 8, 2, 4, 1)     \
    IN_LAYOUTS(X, 16, 16, 8, ".f32.tf32.tf32.f32", tf32, SINGLE, 4, 4, f32, SINGLE, 8, f32, SINGLE, 8) \
    IN_LAYOUTS(X, 8, 8, 4, ".f64.f64.f64.f64", f64, DOUBLE, 1, 1, f64, DOUBLE, 2, f64, DOUBLE, 2)  \
    X(row, col, row, col, 8, 8, 32, ".s32.s4.s4.s32", s4, S4, 1, 1, s32, S32, 2, s32, S32, 2)      \
    X(row, col, col, row, 8, 8, 32, ".s32.u4.u4.s32", u4, U4, 1, 1, s32, S32, 2, s32, S32, 2)      \
    X(row, col, row, row, 8, 8, 128, ".s32.b1.b1.s32.and.popc", b1, BIT, 1, 1, s32, S32, 2, s32, S32, 2)

// A has the default stride, B one in a register, and C and D a constant one.
#define CASE(la, lb, lc, ld, m, n, k, ending, ab, AB, na, nb, c, C, nc, d, D, nd)                  \
    if (number-- == 0) {                                                                           \
        asm volatile("{ .reg .b" WIDTH_##c " a<8>, b<8>, c<8>, d<8>;"                              \
            "wmma.load.a.sync.aligned." #la ".m" #m "n" #n "k" #k "." #ab " " R##na("a") ", [%0];" \
            "wmma.load.b.sync.aligned." #lb ".m" #m "n" #n "k" #k ".shared." #ab " " R##nb("b") ", [%1], %4;" \
            "wmma.load.c.sync.aligned." #lc ".m" #m "n" #n "k" #k ".global." #c " " R##nc("c") ", [%2], 128;" \
            "wmma.mma.sync.aligned." #la "." #lb ".m" #m "n" #n "k" #k ending " "                  \
            R##nd("d") "," R##na("a") "," R##nb("b") "," R##nc("c") ";"                            \
            "wmma.store.d.sync.aligned." #ld ".m" #m "n" #n "k" #k "." #d " [%3]," R##nd("d") ", 128; }" \
            :: "l"(memory[0]), "r"((u32)__cvta_generic_to_shared(staged)),                         \
               "l"(__cvta_generic_to_global(memory[2])), "l"(memory[3]), "r"(stride) : "memory");  \
    }
#define WIDTH_f16 "32"
#define WIDTH_f32 "32"
#define WIDTH_s32 "32"
#define WIDTH_f64 "64"
#define ROW(la, lb, lc, ld, m, n, k, ending, ab, AB, na, nb, c, C, nc, d, D, nd)                   \
    {#la "." #lb ".m" #m "n" #n "k" #k ending, m, n, k, {#la, #lb, #lc, #ld}, {AB, AB, C, D}},

__global__ void multiply(int number, u8 (*memory)[BYTES], int stride)
{
    __shared__ __align__(32) u64 staged[BYTES / 8];
    for (int i = threadIdx.x; i < BYTES / 8; i += 32) {
        staged[i] = ((u64 *)memory[1])[i];
    }
    __syncwarp();
    FORMS(CASE)
}

static const struct Product {
    const char *name;
    int m, n, k;
    const char *layouts[4];
    Type types[4];
} PRODUCTS[] = {FORMS(ROW)};
// clang-format on

static void put(const Product &product, int matrix, u8 *memory, int row, int column, int value)
{
    const Type &type = product.types[matrix];
    bool by_rows = product.layouts[matrix][0] == 'r';
    int stride = matrix ? STRIDE : by_rows ? product.k : product.m;
    int at = (by_rows ? row * stride + column : column * stride + row) * type.bits;
    u64 bits = type.exponent_bits ? encode(type, value) : low_bits(value, type.bits);
    for (int bit = 0; bit < type.bits; bit++) {
        memory[(at + bit) / 8] |= (bits >> bit & 1) << (at + bit) % 8;
    }
}

static void check(int number, u8 (*memory)[BYTES], Random &random)
{
    const Product &product = PRODUCTS[number];
    const Type &factor = product.types[0];
    static u8 expected[BYTES];
    static int a[32][128], b[32][128];
    memset(memory, 0, 4 * BYTES);
    memset(expected, 0, BYTES);
    for (int k = 0; k < product.k; k++) {
        for (int i = 0; i < product.m + product.n; i++) {
            int value =
                extend(random.next(), factor.exponent_bits ? 4 : factor.bits, factor.is_signed);
            if (i < product.m) {
                put(product, 0, memory[0], i, k, a[i][k] = value);
            } else {
                put(product, 1, memory[1], k, i - product.m, b[i - product.m][k] = value);
            }
        }
    }
    for (int i = 0; i < product.m * product.n; i++) {
        int row = i / product.n, column = i % product.n, sum = 2 * random.below(100) - 99;
        put(product, 2, memory[2], row, column, sum);
        for (int k = 0; k < product.k; k++) {
            sum += a[row][k] * b[column][k];
        }
        put(product, 3, expected, row, column, sum);
    }
    multiply<<<1, 32>>>(number, memory, STRIDE);
    FINISH();
    check_equal(memcmp(memory[3], expected, BYTES), 0, product.name, __LINE__);
}

int main()
{
    u8(*memory)[BYTES] = managed<u8[BYTES]>(4);
    Random random = {1};
    for (int number = 0; number < COUNT_OF(PRODUCTS); number++) {
        check(number, memory, random);
    }
    return failures != 0;
}
