# Defines the imported program glassgpu::glassgpu, and glassgpu_run_tests().
if(NOT TARGET glassgpu::glassgpu)
  # The real path, since /lib may be a link to /usr/lib.
  get_filename_component(_glassgpu_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_glassgpu_prefix "${_glassgpu_prefix}/../../.." ABSOLUTE)
  add_executable(glassgpu::glassgpu IMPORTED GLOBAL)
  set_property(TARGET glassgpu::glassgpu PROPERTY IMPORTED_LOCATION "${_glassgpu_prefix}/bin/glassgpu")
  unset(_glassgpu_prefix)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/glassgpu-tests.cmake")
