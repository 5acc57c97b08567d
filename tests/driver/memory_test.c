/* Copies, fills and pointer attributes. */
#include "client.h"

static void test_fills_and_copies(void)
{
    CUdeviceptr rows;
    CUdeviceptr copy;
    size_t pitch;
    EXPECT(cuMemAlloc(&copy, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemAllocPitch(&rows, &pitch, 16, 3, 4));
    OK(cuMemAlloc(&copy, 3 * pitch));
    OK(cuMemsetD8(rows, 0x11, 3 * pitch));
    OK(cuMemsetD2D16(rows + 2, pitch, 0x2233, 2, 2));
    OK(cuMemsetD32Async(rows + 2 * pitch, 0x44556677, 1, NULL));
    EXPECT(cuMemsetD32(rows + 2, 0, 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemcpyDtoD(copy, rows, 3 * pitch));
    g_assert_cmphex(fetch(copy), ==, 0x22331111);
    g_assert_cmphex(fetch(copy + pitch + 4), ==, 0x11112233);
    g_assert_cmphex(fetch(copy + 2 * pitch), ==, 0x44556677);
    g_assert_cmphex(fetch(copy + 2 * pitch + 4), ==, 0x11111111);
    OK(cuMemcpy(copy, (CUdeviceptr) & (int){8}, 4));
    g_assert_cmpint(fetch(copy), ==, 8);
    OK(cuMemFree(rows));
    OK(cuMemFree(copy));
}

static void test_pointer_attributes(void)
{
    CUdeviceptr device;
    CUdeviceptr start;
    void *host;
    size_t size;
    unsigned type;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR};
    void *answers[] = {&type, &start};
    OK(cuMemAlloc(&device, 1000));
    OK(cuMemHostAlloc(&host, 64, CU_MEMHOSTALLOC_DEVICEMAP));
    OK(cuMemGetAddressRange(&start, &size, device + 999));
    g_assert_true(start == device && size == 1000);
    OK(cuPointerGetAttributes(2, names, answers, device + 5));
    g_assert_true(type == CU_MEMORYTYPE_DEVICE && start == device);
    OK(cuPointerGetAttributes(2, names, answers, (CUdeviceptr)host));
    g_assert_true(type == CU_MEMORYTYPE_HOST && start == (CUdeviceptr)host);
    OK(cuPointerGetAttributes(1, names, answers, (CUdeviceptr)&size));
    g_assert_cmpuint(type, ==, 0);
    EXPECT(cuPointerGetAttribute(&type, names[0], (CUdeviceptr)&size), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree(device));
    OK(cuMemFreeHost(host));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    use_primary_context();
    g_test_add_func("/memory/fills-and-copies", test_fills_and_copies);
    g_test_add_func("/memory/pointer-attributes", test_pointer_attributes);
    return g_test_run();
}
