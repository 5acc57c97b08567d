add_executable(glassgpu
  command.c
  compile.c
  gpus.c
  main.c
  program.c
  run.c
  tiny.c
)
target_link_libraries(glassgpu PRIVATE
  gg_base
  gg_binary
  gg_hw
  gg_report
  gg_tiny
)
set_target_properties(glassgpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${GLASSGPU_BIN_DIR})
add_dependencies(glassgpu glassgpu-stub)
