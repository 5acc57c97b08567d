# Each NAME_test.c here tests the component NAME.
file(GLOB tests CONFIGURE_DEPENDS *_test.c)
foreach(source IN LISTS tests)
  cmake_path(GET source STEM name)
  string(REGEX REPLACE "_test$" "" name ${name})
  glassgpu_unit_test(${name} SOURCES ${source} USES ${name})
endforeach()
