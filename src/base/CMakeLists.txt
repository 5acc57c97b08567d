glassgpu_component(base SOURCES arena.c demangle.c error.c library_header.c settings.c
  text_file.c LIBRARIES stdc++)
