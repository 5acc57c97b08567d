glassgpu_component(inspect
  SOURCES inspect_json.c input.c kernels.c listing.c ptx_code.c sass.c side_by_side.c
  USES binary hw ptx report)
