glassgpu_cuda_program(vadd SOURCES vadd.cu NVCC_DEFAULTS)
