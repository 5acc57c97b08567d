glassgpu_component(base SOURCES error.c settings.c text_file.c)
