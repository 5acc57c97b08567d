glassgpu_unit_test(coalescer
  SOURCES coalescer_test.c ${PROJECT_SOURCE_DIR}/src/timing/coalescer.c USES base)
