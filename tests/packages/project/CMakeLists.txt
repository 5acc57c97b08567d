# A user's project. It fetches glassgpu from REPOSITORY, or else finds an installed one; and it
# builds the vector add from SOURCE, or else takes the program VADD.
cmake_minimum_required(VERSION 3.20)
project(user LANGUAGES NONE)
enable_testing()

if(SOURCE)
  set(CMAKE_CUDA_ARCHITECTURES 89)
  enable_language(CUDA)
  add_executable(vadd ${SOURCE})
else()
  add_executable(vadd IMPORTED)
  set_property(TARGET vadd PROPERTY IMPORTED_LOCATION ${VADD})
endif()
add_test(NAME vadd COMMAND vadd)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(glassgpu GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(glassgpu)
else()
  find_package(glassgpu 0.1 REQUIRED)
endif()
glassgpu_run_tests(OPTIONS --engine jit --verbose)
glassgpu_run_tests(MATCHING "^script$" OPTIONS --gpu h100)

add_subdirectory(more)
