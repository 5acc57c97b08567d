add_test(NAME script COMMAND sh -c "nvidia-smi -L; printf '<%s>' \"$@\"" sh "a;b" "" "\${c} ]==]")

# As gtest_discover_tests() adds its tests.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/found.cmake "add_test(found nvidia-smi -L)")
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/found.cmake)
