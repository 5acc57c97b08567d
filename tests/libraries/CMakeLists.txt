# The toolkit's header libraries. They compile slowly, so the programs are few and small.
glassgpu_cuda_program(libraries_algorithms SOURCES algorithms.cu)
glassgpu_cuda_program(libraries_device_side SOURCES device_side.cu)

# CUB's kernels are large, and compiling them to native code takes far longer than interpreting.
glassgpu_cuda_test(libraries/algorithms PROGRAM libraries_algorithms ENGINES interp)
glassgpu_cuda_test(libraries/device-side PROGRAM libraries_device_side)
