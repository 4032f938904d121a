// attr [iter_var(blockIdx.x, , blockIdx.x)] thread_extent = 17
for (cc0, 0, 2) {
  if ((((blockIdx.x*2) + cc0) < 33)) {
    if ((((blockIdx.x*2) + cc0) < 32)) {
      // attr [b_local_UB] storage_scope = "local.UB"
      allocate b_local_UB[float32 * 32768]
      // attr [0] isolate_range = 2
      // attr [0] gm_addr_rw = b
      // attr [0] pragma_emit_insn = "dma_copy"
      for (cc1, 0, 32768) {
        b_local_UB[cc1] = b[(((blockIdx.x*65536) + (cc0*32768)) + cc1)] if -2
      }
      // attr [a_local_UB] storage_scope = "local.UB"
      allocate a_local_UB[float32 * 32768]
      // attr [0] gm_addr_rw = a
      // attr [0] pragma_emit_insn = "dma_copy"
      for (cc1, 0, 32768) {
        a_local_UB[cc1] = a[(((blockIdx.x*65536) + (cc0*32768)) + cc1)] if -2
      }
      // attr [T_add_a_b_local_UB] storage_scope = "local.UB"
      allocate T_add_a_b_local_UB[float32 * 32768]
      // attr [0] pragma_emit_insn = "vec_binary_add"
      for (cc1, 0, 32768) {
        T_add_a_b_local_UB[cc1] = (a_local_UB[cc1] if -2 + b_local_UB[cc1] if -2) if -2
      }
      // attr [0] gm_addr = T_add_a_b
      // attr [0] external_for_loop = (cc0 - 2)
      // attr [0] internal_for_loop = (cc1 - 32768)
      // attr [0] pragma_emit_insn = "dma_copy"
      for (cc1, 0, 32768) {
        T_add_a_b[(((blockIdx.x*65536) + (cc0*32768)) + cc1)] = T_add_a_b_local_UB[cc1] if -2
      }
    } else {
      // attr [v_promotion_1_local_UB] storage_scope = "local.UB"
      allocate v_promotion_1_local_UB[float32 * 64]
      // attr [0] isolate_range = 2
      // attr [0] gm_addr_rw = v
      // attr [0] pragma_emit_insn = "dma_copy"
      for (cc1, 0, 64) {
        v_promotion_1_local_UB[cc1] = v[cc1] if -2
      }
      // attr [u_promotion_1_local_UB] storage_scope = "local.UB"
      allocate u_promotion_1_local_UB[float32 * 64]
      // attr [0] gm_addr_rw = u
      // attr [0] pragma_emit_insn = "dma_copy"
      for (cc1, 0, 64) {
        u_promotion_1_local_UB[cc1] = u[cc1] if -2
      }
      // attr [T_multiply_u_v_local_UB] storage_scope = "local.UB"
      allocate T_multiply_u_v_local_UB[float32 * 64]
      // attr [0] pragma_emit_insn = "vec_binary_mul"
      for (cc1, 0, 64) {
        T_multiply_u_v_local_UB[cc1] = (u_promotion_1_local_UB[cc1] if -2*v_promotion_1_local_UB[cc1] if -2) if -2
      }
      // attr [0] gm_addr = T_multiply_u_v
      // attr [0] external_for_loop = (cc0 - 2)
      // attr [0] internal_for_loop = (cc1 - 64)
      // attr [0] pragma_emit_insn = "dma_copy"
      for (cc1, 0, 64) {
        T_multiply_u_v[cc1] = T_multiply_u_v_local_UB[cc1] if -2
      }
    }
  }
}
