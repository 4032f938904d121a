// attr [iter_var(blockIdx.x, , blockIdx.x)] thread_extent = 32
for (cc0, 0, 2) {
  // attr [b_local_UB] storage_scope = "local.UB"
  allocate b_local_UB[float32 * 16384]
  // attr [0] isolate_range = 2
  // attr [0] pragma_emit_insn = "dma_copy"
  for (cc1, 0, 16384) {
    b_local_UB[cc1] = b[(((blockIdx.x*32768) + (cc0*16384)) + cc1)] if -2
  }
  // attr [a_local_UB] storage_scope = "local.UB"
  allocate a_local_UB[float32 * 16384]
  // attr [0] pragma_emit_insn = "dma_copy"
  for (cc1, 0, 16384) {
    a_local_UB[cc1] = a[(((blockIdx.x*32768) + (cc0*16384)) + cc1)] if -2
  }
  // attr [T_add_a_b_local_UB] storage_scope = "local.UB"
  allocate T_add_a_b_local_UB[float32 * 16384]
  // attr [0] pragma_emit_insn = "vector_auto"
  for (cc1, 0, 16384) {
    T_add_a_b_local_UB[cc1] = (a_local_UB[cc1] if -2 + b_local_UB[cc1] if -2) if -2
  }
  // attr [0] pragma_emit_insn = "dma_copy"
  for (cc1, 0, 16384) {
    T_add_a_b[(((blockIdx.x*32768) + (cc0*16384)) + cc1)] = T_add_a_b_local_UB[cc1] if -2
  }
}
