glassgpu_component(ir USES base SOURCES
  finish.c fuse.c layout.c liveness.c opcodes.c polling.c print.c program.c recursion.c
  serialise.c slots.c tidy.c types.c validate.c)
