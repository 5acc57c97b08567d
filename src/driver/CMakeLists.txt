glassgpu_component(driver
  SOURCES array.c attributes.c capture.c channel.c context.c contexts.c driver.c event.c fence.c
          graph.c graph_dot.c graph_exec.c graph_plan.c handles.c heap.c hints.c host_fault.c
          ipc_event.c ipc_file.c ipc_memory.c launch.c library.c loaded.c memory.c module.c operation.c
          pool.c pool_block.c routine.c stream.c stream_values.c texture.c transfer.c user_object.c
          virtual.c
  USES binary hw memory ptx
  LIBRARIES cuda_headers)
