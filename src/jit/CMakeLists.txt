glassgpu_component(jit USES base exec ir SOURCES engine.c native_code.c)
