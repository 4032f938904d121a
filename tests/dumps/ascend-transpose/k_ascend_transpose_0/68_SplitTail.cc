// attr [iter_var(blockIdx.x, , blockIdx.x)] thread_extent = 30
for (cc0, 0, 3) {
  if ((((blockIdx.x*3) + cc0) < 88)) {
    if ((((blockIdx.x*3) + cc0) < 87)) {
      // attr [x_local_UB] storage_scope = "local.UB"
      allocate x_local_UB[float32 * 300 * 8]
      // attr [0] isolate_range = 2
      // attr [0] gm_addr_rw = x
      // attr [0] pragma_emit_insn = "dma_copy"
      for (cc2, 0, 300) {
        for (cc3, 0, 8) {
          x_local_UB[((cc2*8) + cc3)] = x[((((cc2*700) + (blockIdx.x*24)) + (cc0*8)) + cc3)] if -2
        }
      }
      // attr [T_transpose_local_UB] storage_scope = "local.UB"
      allocate T_transpose_local_UB[float32 * 8 * 300]
      // attr [0] pragma_emit_insn = "scalar_dma"
      for (cc2, 0, 8) {
        for (cc3, 0, 300) {
          T_transpose_local_UB[((cc2*300) + cc3)] = x_local_UB[((cc3*8) + cc2)] if -2 if -2
        }
      }
      // attr [0] gm_addr = T_transpose
      // attr [0] external_for_loop = (cc0 - 3)
      // attr [0] internal_for_loop = (cc3 - 2400)
      // attr [0] pragma_emit_insn = "dma_copy"
      for (cc3, 0, 2400) {
        T_transpose[(((blockIdx.x*7200) + (cc0*2400)) + cc3)] = T_transpose_local_UB[cc3] if -2
      }
    } else {
      // attr [x_local_UB] storage_scope = "local.UB"
      allocate x_local_UB[float32 * 2400]
      // attr [0] isolate_range = 2
      // attr [0] gm_addr_rw = x
      // attr [0] pragma_emit_insn = "dma_copy"
      for (cc2, 0, 300) {
        for (cc3, 0, 4) {
          x_local_UB[((cc2*8) + cc3)] = x[(((cc2*700) + cc3) + 696)] if 4
        }
      }
      // attr [T_transpose_local_UB] storage_scope = "local.UB"
      allocate T_transpose_local_UB[float32 * 4 * 300]
      // attr [0] pragma_emit_insn = "scalar_dma"
      for (cc2, 0, 4) {
        for (cc3, 0, 300) {
          T_transpose_local_UB[((cc2*300) + cc3)] = x_local_UB[((cc3*8) + cc2)] if 4 if -2
        }
      }
      // attr [0] gm_addr = T_transpose
      // attr [0] external_for_loop = (cc0 - 3)
      // attr [0] internal_for_loop = (cc3 - 1200)
      // attr [0] pragma_emit_insn = "dma_copy"
      for (cc3, 0, 1200) {
        T_transpose[(cc3 + 208800)] = T_transpose_local_UB[cc3] if -2
      }
    }
  }
}
