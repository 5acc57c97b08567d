glassgpu_component(timing COMPILE_ONCE
  SOURCES buffers.c cache.c coalescer.c code.c facts.c graph.c memory.c recorder.c regions.c
          schedule.c select.c sharing.c simulation.c sm.c vectorise.c
  USES exec hw
  LIBRARIES m)
