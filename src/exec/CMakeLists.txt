glassgpu_component(exec USES base hw ir memory LIBRARIES m
  OPTIONS $<$<COMPILE_LANGUAGE:C>:-fno-math-errno -fno-trapping-math -ftree-vectorize>
  SOURCES
  descriptor.c sampler.c surface.c texture.c texture_query.c
  approximate.c atomic.c barrier.c bits.c collective.c compiled.c control.c convert.c
  executable.c fault.c floating.c format.c integer.c interpreter.c lanewise.c load_store.c
  runner.c services.c special.c translate.c
  half.c half_convert.c matrix.c mbarrier.c tensor_core.c video.c)
# A loop over the lanes is two or four vectors long.
target_compile_options(gg_exec PRIVATE $<$<C_COMPILER_ID:GNU>:-fpeel-loops>)
