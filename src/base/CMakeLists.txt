glassgpu_component(base SOURCES arena.c demangle.c error.c settings.c text_file.c LIBRARIES stdc++)
