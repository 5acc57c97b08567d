# Every process under `glassgpu run` loads this, so it links libc and nothing else.
add_library(glassgpu-stub MODULE
  audit.c
  first_call.S
  static_tls.c
  stub.c
  takeover.c
  ../binary/host_file.c
)
target_include_directories(glassgpu-stub PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_options(glassgpu-stub PRIVATE LINKER:-z,defs LINKER:-z,now)
set_target_properties(glassgpu-stub PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${GLASSGPU_LIB_DIR})
