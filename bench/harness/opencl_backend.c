/* OCL_ICD_VENDORS chooses the platform, and the working folder must be bench/kernels. */
#include "backend.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static size_t global_size[2];
static size_t local_size[2];

static void check(cl_int status, const char *step)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL: error %d while %s\n", status, step);
        exit(1);
    }
}

static cl_program build(cl_device_id device, const char *name)
{
    cl_int status;
    char line[100];
    snprintf(line, sizeof line, "#include \"%s.cl\"\n", name);
    const char *source = line;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "reading the kernel");
    status = clBuildProgram(program, 1, &device, "-cl-std=CL1.2 -I .", NULL, NULL);
    if (status != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log - 1, log, NULL);
        fputs(log, stderr);
    }
    check(status, "building the kernel");
    return program;
}

void backend_open(const Case *test)
{
    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), "finding a CPU");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "making a context");
    queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "making a queue");
    kernel = clCreateKernel(build(device, test->name), test->name, &status);
    check(status, "finding the kernel");
}

void *backend_allocate(size_t size)
{
    cl_int status;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, &status);
    check(status, "allocating");
    return buffer;
}

void backend_write(void *buffer, const void *bytes, size_t size)
{
    check(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, size, bytes, 0, NULL, NULL), "writing");
    backend_wait();
}

void backend_read(void *buffer, void *bytes, size_t size)
{
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, bytes, 0, NULL, NULL), "reading");
}

void backend_bind(const Case *test, void **buffers, int buffer_count)
{
    for (int i = 0; i < buffer_count; i++) {
        check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]), "passing a buffer");
    }
    check(clSetKernelArg(kernel, buffer_count, sizeof test->n, &test->n), "passing n");
    for (int axis = 0; axis < 2; axis++) {
        local_size[axis] = test->block[axis];
        global_size[axis] = (size_t)test->grid[axis] * test->block[axis];
    }
}

void backend_launch(void)
{
    cl_uint axes = global_size[1] > 1 ? 2 : 1;
    check(clEnqueueNDRangeKernel(queue, kernel, axes, NULL, global_size, local_size, 0, NULL, NULL),
          "launching");
}

void backend_wait(void)
{
    check(clFinish(queue), "waiting");
}
