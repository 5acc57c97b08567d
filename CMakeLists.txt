cmake_minimum_required(VERSION 3.25)
project(glassgpu VERSION 0.1.0 LANGUAGES C ASM)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g1")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE GLASSGPU_VERSION="${PROJECT_VERSION}")
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Werror;-ffp-contract=off>")

# The build tree has the layout of an installation, so each part finds the others beside itself.
set(GLASSGPU_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(GLASSGPU_LIB_DIR ${PROJECT_BINARY_DIR}/lib/glassgpu)

find_package(PkgConfig REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.72)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf)

enable_testing()
add_custom_target(generated)
add_custom_target(test-programs)
include(cmake/Components.cmake)
include(cmake/Cuda.cmake)

file(GLOB folders CONFIGURE_DEPENDS src/*/CMakeLists.txt examples/CMakeLists.txt
     tests/*/CMakeLists.txt bench/CMakeLists.txt)
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
