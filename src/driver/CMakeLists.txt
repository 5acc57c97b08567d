glassgpu_component(driver
  SOURCES attributes.c channel.c context.c contexts.c driver.c event.c fence.c handles.c heap.c host_fault.c
          launch.c library.c loaded.c memory.c module.c stream.c transfer.c
          array.c texture.c virtual.c
  USES binary hw memory ptx
  LIBRARIES cuda_headers)
target_sources(gg_driver PRIVATE
  capture.c graph.c graph_dot.c graph_exec.c hints.c ipc_event.c ipc_file.c ipc_memory.c
  operation.c pool.c pool_block.c user_object.c)
