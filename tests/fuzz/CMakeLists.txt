# scripts/fuzz.sh builds these in a folder of their own. Elsewhere they are only linted.
add_executable(fuzz_ptx EXCLUDE_FROM_ALL ptx.c)
add_executable(fuzz_image EXCLUDE_FROM_ALL image.c)
target_link_libraries(fuzz_ptx PRIVATE gg_ptx_sanitized -fsanitize=fuzzer)
target_link_libraries(fuzz_image PRIVATE gg_binary_sanitized -fsanitize=fuzzer)
