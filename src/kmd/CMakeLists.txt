glassgpu_component(kmd SOURCES kmd.c tools.c USES gpu report trace)
