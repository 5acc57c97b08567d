# glassgpu inside another project, as FetchContent puts it. It is a tool and not a library, so it
# is built apart: none of that project's flags reach it, and none of its targets reach the project.
include(ExternalProject)
include(${CMAKE_CURRENT_LIST_DIR}/../packaging/glassgpu-tests.cmake)

set(product ${CMAKE_CURRENT_BINARY_DIR}/product)
set(settings -DBUILD_TESTING=OFF -DGLASSGPU_WERROR=OFF)
if(CMAKE_CUDA_COMPILER_ID STREQUAL NVIDIA AND CMAKE_CUDA_COMPILER_VERSION MATCHES "^13\\.")
  list(APPEND settings -DGLASSGPU_NVCC=${CMAKE_CUDA_COMPILER})
endif()
string(REPLACE " Multi-Config" "" generator "${CMAKE_GENERATOR}")
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
ExternalProject_Add(glassgpu-product
  SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}
  BINARY_DIR ${product}
  CMAKE_GENERATOR ${generator}
  CMAKE_ARGS ${settings}
  CMAKE_CACHE_ARGS "-DCMAKE_C_COMPILER_LAUNCHER:STRING=${CMAKE_C_COMPILER_LAUNCHER}"
                   -DCMAKE_C_FLAGS:STRING= -DCMAKE_BUILD_TYPE:STRING=RelWithDebInfo
  BUILD_COMMAND ${CMAKE_COMMAND} -E env --unset=MAKEFLAGS
                ${CMAKE_COMMAND} --build ${product} --parallel ${cores}
  BUILD_ALWAYS ON
  BUILD_BYPRODUCTS ${product}/bin/glassgpu
  INSTALL_COMMAND "")

add_executable(glassgpu::glassgpu IMPORTED GLOBAL)
set_property(TARGET glassgpu::glassgpu PROPERTY IMPORTED_LOCATION ${product}/bin/glassgpu)
add_dependencies(glassgpu::glassgpu glassgpu-product)
