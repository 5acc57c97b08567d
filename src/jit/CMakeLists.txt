glassgpu_component(jit USES base exec hw ir SOURCES engine.c native_code.c)

find_program(LLVM_CONFIG REQUIRED
  NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config-22 llvm-config)
foreach(item version includedir libfiles)
  execute_process(COMMAND ${LLVM_CONFIG} --link-shared --${item} OUTPUT_VARIABLE llvm_${item}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
if(llvm_version VERSION_LESS 19)
  message(FATAL_ERROR "The JIT needs LLVM 19 or later, not ${llvm_version}; `make setup` installs it.")
endif()

# Not through the development package's link, which the Debian package could not depend on.
file(REAL_PATH ${llvm_libfiles} llvm_libfiles)

add_executable(glassgpu-jit
  compiler/analysis.c compiler/backend.c compiler/copy_lanes.c compiler/emit_atomic.c
  compiler/emit_control.c compiler/emit_float.c compiler/emit_half.c compiler/emit_instruction.c
  compiler/emit_integer.c compiler/emit_load.c compiler/emit_local.c compiler/emit_memory.c
  compiler/emit_relay.c compiler/emit_store.c compiler/emit_warp.c compiler/float_facts.c
  compiler/indexed.c compiler/link.c compiler/locate_lanes.c compiler/main.c compiler/shape.c
  compiler/shape_rules.c compiler/split_counters.c compiler/values.c compiler/vectors.c)
target_include_directories(glassgpu-jit SYSTEM PRIVATE ${llvm_includedir})
target_link_libraries(glassgpu-jit PRIVATE gg_ir PkgConfig::ELF ${llvm_libfiles})
set_target_properties(glassgpu-jit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${GLASSGPU_LIB_DIR})
