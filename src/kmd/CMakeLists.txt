glassgpu_component(kmd SOURCES kmd.c tools.c USES check debugger gpu profile report trace)
