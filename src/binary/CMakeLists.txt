pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(LZ4 REQUIRED IMPORTED_TARGET liblz4)
glassgpu_component(binary
  SOURCES bundle.c cubin.c cubin_kernels.c cubin_lines.c cubin_positions.c
          host_object.c fatbin.c host_file.c image.c
  USES base
  LIBRARIES PkgConfig::ELF PkgConfig::ZSTD PkgConfig::LZ4)
