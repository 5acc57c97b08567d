pkg_check_modules(DW REQUIRED IMPORTED_TARGET GLOBAL libdw)

glassgpu_component(check_kinds SOURCES kinds.c)

# In the program's process.
glassgpu_component(check COMPILE_ONCE USES check_kinds exec hw report LIBRARIES cuda_headers
  OPTIONS -ftree-vectorize
  SOURCES
  access.c async_copy.c bounds.c calls.c check.c clock.c contents.c deadlock.c finding.c flags.c
  flow.c heap.c lock.c meetings.c objects.c plan.c plan_likeness.c plan_pointers.c pointers.c
  race_report.c races.c race_sweep.c
  shadow.c sources.c stack.c stepper.c sync.c threads.c transfers.c values.c visits.c work.c)

# In the command.
glassgpu_embed(page check_page_script report_page.js)
glassgpu_embed(page check_page_style report_page.css)
glassgpu_component(check_report USES check_kinds report LIBRARIES PkgConfig::DW
  SOURCES ${page} report.c report_page.c report_sarif.c report_text.c suppressions.c symbols.c)
