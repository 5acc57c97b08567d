glassgpu_component(kmd SOURCES kmd.c tools.c USES debugger gpu report trace)
