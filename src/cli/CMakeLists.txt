add_executable(glassgpu
  check.c
  child.c
  command.c
  compile.c
  dma.c
  dma_json.c
  dma_text.c
  gpus.c
  inspect.c
  main.c
  npu.c
  profile.c
  program.c
  run.c
  run_request.c
  tiny.c
  tool.c
  tool_reports.c
  trace.c
)
target_link_libraries(glassgpu PRIVATE
  gg_base
  gg_binary
  gg_check_report
  gg_dma
  gg_hw
  gg_inspect
  gg_npu
  gg_profile_report
  gg_report
  gg_tiny
  gg_trace_report
)
set_target_properties(glassgpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${GLASSGPU_BIN_DIR})
add_dependencies(glassgpu glassgpu-stub)

glassgpu_embed(dma_page dma_page_script dma_page.js)
glassgpu_embed(dma_page dma_page_style dma_page.css)
target_sources(glassgpu PRIVATE ${dma_page})
