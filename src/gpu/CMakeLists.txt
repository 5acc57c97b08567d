glassgpu_component(gpu
  SOURCES compute_engine.c copy_engine.c distributor.c group.c host_engine.c machine.c semaphore.c
          services.c worker.c
  USES hw memory exec jit)
