set(sources json.c page.c plain.c sources.c record_reader.c records.c)
glassgpu_embed(sources page_style page.css)
glassgpu_embed(sources page_script page.js)
glassgpu_component(report SOURCES ${sources} USES base LIBRARIES PkgConfig::JANSSON)
