// Runs a FORM_TABLE: checks each result against its model, and prints two hashes for each form.
// `PROGRAM --dump [FORM]` prints every operand and result instead, of one form or of all.
#pragma once

struct Results {
    u64 first, second;
};

#define DECLARE(x) ".reg .b16 " x "16; .reg .b32 " x "32; .reg .b64 " x "64; .reg .pred " x "p;"
#define LOAD(x, value)                                                                    \
    asm volatile("mov.b64 " x "64, %0; cvt.u32.u64 " x "32, %0; cvt.u16.u64 " x "16, %0;" \
                 "setp.ne.b32 " x "p, " x "32, 0;" ::"l"(value))

__global__ void evaluate(int number, const Case *cases, Results *results)
{
#ifdef __CUDA_ARCH__
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    asm volatile(DECLARE("a") DECLARE("b") DECLARE("c") DECLARE("d") DECLARE("r") DECLARE("q")
                     DECLARE("t") "mov.b64 r64, 0; mov.b64 q64, 0;");
    LOAD("a", cases[index].operand[0]);
    LOAD("b", cases[index].operand[1]);
    LOAD("c", cases[index].operand[2]);
    LOAD("d", cases[index].operand[3]);
    run_form(number);
    asm volatile("mov.b64 %0, r64; mov.b64 %1, q64;"
                 : "=l"(results[index].first), "=l"(results[index].second));
#endif
}

#ifndef __CUDA_ARCH__
static Cases cases;
static Results results[MAX_CASES];

static void run_on_device(int number)
{
    static Case *device_cases;
    static Results *device_results;
    static const Kind *filled;
    if (!filled) {
        CUDA(cudaMalloc(&device_cases, sizeof cases.list));
        CUDA(cudaMalloc(&device_results, sizeof results));
    }
    if (!filled || memcmp(filled, forms[number].operands, sizeof forms->operands)) {
        cases.fill(filled = forms[number].operands);
        CUDA(cudaMemcpy(device_cases, cases.list, sizeof cases.list, cudaMemcpyHostToDevice));
    }
    evaluate<<<cases.count / BLOCK_SIZE, BLOCK_SIZE>>>(number, device_cases, device_results);
    CUDA(cudaGetLastError());
    CUDA(
        cudaMemcpy(results, device_results, cases.count * sizeof *results, cudaMemcpyDeviceToHost));
}

static void print_case(FILE *out, const Form &form, int n)
{
    fputs(form.name, out);
    for (int i = 0; i < OPERANDS; i++) {
        if (form.operands[i]) {
            fprintf(out, " %0*llx", KINDS[form.operands[i]].bits / 4, cases.list[n].operand[i]);
        }
    }
    fprintf(out, " -> %0*llx", KINDS[form.result].bits / 4, results[n].first);
    if (form.second_result) {
        fprintf(out, " %0*llx", KINDS[form.second_result].bits / 4, results[n].second);
    }
}

static Expected expect(const Form &form, int n)
{
    Wide x[OPERANDS];
    for (int i = 0; i < OPERANDS; i++) {
        Kind kind = form.operands[i];
        x[i] = cases.list[n].operand[i];
        if (kind == I16 || kind == I32 || kind == I64) {
            x[i] = extend(x[i], KINDS[kind].bits, form.type.is_signed);
        }
    }
    return form.model(form, x[0], x[1], x[2], x[3], {&cases.list[n - n % 32], n % 32});
}

static bool same(Kind kind, u64 actual, u64 expected)
{
    if (is_pair(kind)) {
        Kind half = kind == F16X2 ? F16 : BF16;
        return same(half, (u16)actual, expected) && same(half, actual >> 16, expected >> 16);
    }
    const Type *format = KINDS[kind].format;
    return format && format->is_nan(expected) ? format->is_nan(actual)
                                              : actual == low_bits(expected, KINDS[kind].bits);
}

static bool meets(const Form &form, Results actual, const Expected &expected)
{
    if (expected.rule == Expected::NEAR) {
        Real value = decode(*KINDS[form.result].format, actual.first);
        return fabsl(value - expected.value) <= expected.tolerance;
    }
    return expected.rule != Expected::EXACT ||
           (same(form.result, actual.first, expected.first) &&
            same(form.second_result, actual.second, expected.second));
}

// Which of several f64 NaNs passes its payload on depends on how ptxas orders the operands.
static u64 stable_bits(const Form &form, Kind kind, u64 result, const Case &given)
{
    int nans = 0;
    for (int i = 0; kind == F64 && i < OPERANDS; i++) {
        nans += form.operands[i] == F64 && DOUBLE.is_nan(given.operand[i]);
    }
    return nans > 1 && DOUBLE.is_nan(result) ? ~0ull : result;
}

static void check_form(const Form &form)
{
    Hash hashes[2];
    int wrong = 0, approximate = 0;
    fesetround(form.rounding);
    for (int n = 0; n < cases.count; n++) {
        Expected expected = expect(form, n);
        if (!meets(form, results[n], expected) && wrong++ < 3) {
            fputs("FAILED ", stderr);
            print_case(stderr, form, n);
            if (expected.rule == Expected::NEAR) {
                fprintf(stderr, ", not within %Lg of %.12Lg\n", expected.tolerance, expected.value);
            } else {
                fprintf(stderr, ", not %llx %llx\n",
                        low_bits(expected.first, KINDS[form.result].bits), expected.second);
            }
        }
        if (expected.rule == Expected::EXACT || expected.rule == Expected::UNSPECIFIED) {
            Hash &hash = hashes[n >= cases.corner_count];
            hash.add(stable_bits(form, form.result, results[n].first, cases.list[n]));
            hash.add(stable_bits(form, form.second_result, results[n].second, cases.list[n]));
        } else if (n >= cases.corner_count && approximate++ < 48) {
            putchar('~');
            print_case(stdout, form, n);
            putchar('\n');
        }
    }
    fesetround(FE_TONEAREST);
    printf("%s: %08x %08x\n", form.name, hashes[0].value(), hashes[1].value());
    failures += wrong;
}

int main(int argc, char **argv)
{
    bool dump = argc > 1 && !strcmp(argv[1], "--dump");
    int ran = 0;
    list_forms();
    for (int number = 0; number < form_count; number++) {
        Form &form = forms[number];
        if (argc > 1 && (!dump || (argc > 2 && strcmp(form.name, argv[2])))) {
            continue;
        }
        ran++;
        form.read_name();
        run_on_device(number);
        for (int n = 0; dump && n < cases.count; n++) {
            print_case(stdout, form, n);
            putchar('\n');
        }
        if (!dump) {
            check_form(form);
        }
    }
    if (!ran) {
        fprintf(stderr, "usage: %s [--dump [FORM]], with FORM as the program prints it\n", argv[0]);
        return 2;
    }
    return failures != 0;
}
#endif
