glassgpu_component(kmd SOURCES kmd.c USES gpu)
