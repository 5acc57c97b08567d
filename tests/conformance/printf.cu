// Device printf: its formats and what it returns. The documented formats must give the text
// that they give on the host.
#include <math.h>
#include <unistd.h>

#include "support/check.h"

// Through a variable, so that no compiler judges the format.
template <class... Arguments>
__host__ __device__ __noinline__ int print(const char *format, Arguments... all)
{
    return printf(format, all...); // NOLINT(clang-diagnostic-format-security)
}

__host__ __device__ void formats(const char *text)
{
    print("integers: %d %i %u %x %X %o\n", -5, 42, -1, 0xbeef, 0xbeef, 8);
    print("widths: [%5d] [%-5d] [%05d] [%+d] [% d] [%.3d] [%#x] [%#o] [%8.3d]\n", 1, 2, -3, 4, 5, 6,
          255, 8, -7);
    print("sizes: %hd %hu %ld %lu %lld %llx %d\n", 70000, -1, -5000000000l, ~0ul, 1ull << 63,
          0x123456789abcdefull, 9);
    print("promoted: %d %d %d %f\n", (signed char)-1, (u16)65535, true, 0.1f);
    print("aligned: %d %f %d %lld %c %s\n", 1, 2.0, 3, 4ll, '5', "six");
    print("reals: %f %e %E %g %G %a %A\n", 3.14159, 12345.678, 1e-300, 1e-5, 1e20, 1.5, 0.1);
    print("precisions: [%.0f] [%10.3f] [%-10.2e] [%+.17g] [%#.0f] [%010.2f] [%lf]\n", 2.5, 1.0 / 3,
          1e9, 0.1, 1.0, -1.5, 1e22);
    print("specials: %f %f %f %f %g\n", (double)INFINITY, (double)-INFINITY,
          bits_as<double>(0x7ff8000000000000), bits_as<double>(0xfff8000000000000), -0.0);
    print("characters: %c%c [%3c] [%-3c] 100%%\n", 'o', 'k', 'r', 'l');
    print("percent without arguments: 100%%\n");
    print("strings: %s [%8s] [%-8s] [%.2s] [%s] %s\n", "plain", "right", "left", "cut", "", text);
    print("null string: %s\n", (const char *)nullptr);
    print("pointers: %p %p [%12p]\n", (void *)0x1234, (void *)nullptr, (void *)0xabc);
    print("in pieces: ");
    print("%d ", 1);
    print("%d\n", 2);
}

__global__ void print_formats(const char *text)
{
    formats(text);
}

__global__ void print_from_other_spaces()
{
    __shared__ char shared[4];
    char local[] = "local %s\n";
    memcpy(shared, "abc", 4);
    print("strings from other spaces: %s ", shared);
    print(local, "format");
    print("string read at the call: %s\n", shared);
    shared[0] = 'X';
}

// Beyond what NVIDIA documents. Each has a launch of its own, lest it spoil another.
__global__ void undocumented(int which)
{
    switch (which) {
    case 0:
        print("star: [%*d] [%.*f] %d\n", 5, 1, 2, 3.14159, 7);
        break;
    case 1:
        print("size_t: %zu %zd %zx %d\n", (size_t)5000000000, (size_t)-2, (size_t)255, 7);
        break;
    case 2:
        print("~char size: %hhd %hhu %d\n", 300, -1, 7);
        break;
    case 3:
        print("~other sizes: %jd %td %d\n", 1l << 40, -3l, 7);
        break;
    case 4:
        print("~unknown conversion: %y %d %F\n", 1, 2, 3.0);
        break;
    case 5:
        print("~33 arguments: %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d "
              "%d %d %d %d %d %d %d %d %d %d\n",
              1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,
              25, 26, 27, 28, 29, 30, 31, 32, 33);
    }
}

__global__ void results(u32 *out)
{
    out[0] = print("no arguments: none\n");
    out[1] = print("three arguments: %d %s %f\n", 1, "two", 3.0);
    out[2] = print("an argument too many: %d%%\n", 1, 2);
    out[3] = print("");
    out[4] = print(nullptr);
}

__global__ void lanes()
{
    if (threadIdx.x % 8 == 1) {
        printf(" %d", threadIdx.x);
    }
}

template <class Printer> static char *capture(Printer printer)
{
    FILE *log = tmpfile();
    int saved = dup(STDOUT_FILENO);
    dup2(fileno(log), STDOUT_FILENO);
    printer();
    FINISH();
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    rewind(log);
    char *text = managed<char>(4096);
    CHECK_EQUAL(fread(text, 1, 4095, log) > 0, true);
    return text;
}

static void test_formats()
{
    char *text = managed<char>(300);
    memset(text, 'm', 299);
    char *on_host = capture([&] { formats(text); });
    char *on_device = capture([&] { print_formats<<<1, 1>>>(text); });
    fputs(on_device, stdout);
    if (strcmp(on_device, on_host)) {
        fprintf(stderr, "FAILED: the device printed\n%sand the host\n%s", on_device, on_host);
        failures++;
    }
}

int main()
{
    test_formats();
    print_from_other_spaces<<<1, 1>>>();
    for (int which = 0; which < 6; which++) {
        undocumented<<<1, 1>>>(which);
        FINISH();
    }
    u32 *out = managed<u32>(5);
    results<<<1, 1>>>(out);
    FINISH();
    print_values("results", out, 5);
    CHECK_EQUAL(out[0], 0);
    CHECK_EQUAL(out[1], 3);
    CHECK_EQUAL((int)out[4], -1);
    printf("order of lanes:");
    lanes<<<1, 32>>>();
    FINISH();
    putchar('\n');
    return failures != 0;
}
