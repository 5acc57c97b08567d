glassgpu_embed(device_runtime ptx_device_runtime device_runtime.ptx)
glassgpu_component(ptx USES base ir SOURCES
  call_graph.c decode.c lexer.c lower.c lower_calls.c lower_instruction.c lower_operands.c lower_origin.c
  module.c parse.c parse_body.c parse_expression.c parse_variable.c scope.c
  builder.c lower_async.c lower_half.c lower_matrix.c lower_texture.c lower_video.c
  ${device_runtime})
