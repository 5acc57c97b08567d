glassgpu_component(memory SOURCES address_space.c page_table.c pages.c ranges.c USES base)
