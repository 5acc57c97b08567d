add_executable(glassgpu
  command.c
  main.c
)
target_link_libraries(glassgpu PRIVATE
  gg_base
  gg_report
)
set_target_properties(glassgpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${GLASSGPU_BIN_DIR})
