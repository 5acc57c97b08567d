foreach(name memory races streams)
  glassgpu_cuda_program(check_${name} SOURCES ${name}.cu FLAGS -lineinfo -g)
  glassgpu_script_test(check/${name} cases_test.py ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu
                       ${CMAKE_CURRENT_BINARY_DIR}/check_${name})
endforeach()
