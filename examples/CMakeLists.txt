glassgpu_cuda_program(vadd SOURCES vadd.cu NVCC_DEFAULTS)
foreach(name sgemm reduction scan transpose histogram nbody mandelbrot)
  glassgpu_cuda_program(${name} SOURCES ${name}.cu FLAGS -O1)
endforeach()
