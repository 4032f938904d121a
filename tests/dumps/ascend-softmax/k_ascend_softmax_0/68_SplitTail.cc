// attr [iter_var(blockIdx.x, , blockIdx.x)] thread_extent = 32
for (cc0, 0, 2) {
  // attr [0] alloc_out = 1
  // attr [x_red_local_UB] storage_scope = "local.UB"
  allocate x_red_local_UB[float16 * 32 * 1]
  // attr [0] isolate_range = 2
  // attr [0] pragma_emit_insn = "vector_dup"
  for (cc2, 0, 32) {
    x_red_local_UB[cc2] = vector_dup(-65504h):float16:PI if -2
  }
  // attr [x_local_UB] storage_scope = "local.UB"
  allocate x_local_UB[float16 * 32 * 96]
  // attr [0] gm_addr_rw = x
  // attr [0] pragma_emit_insn = "dma_copy"
  for (cc3, 0, 3072) {
    x_local_UB[cc3] = x[((((blockIdx.x*2) + cc0)*3072) + cc3)] if -2
  }
  // attr [0] pragma_emit_insn = "vec_binary_max"
  for (cc2, 0, 32) {
    for (cc3, 0, 96) {
      x_red_local_UB[cc2] = max(x_red_local_UB[cc2] if -2, x_local_UB[((cc2*96) + cc3)] if -2) if -2
    }
  }
  // attr [T_subtract_x_x_red_0_local_UB] storage_scope = "local.UB"
  allocate T_subtract_x_x_red_0_local_UB[float16 * 32 * 96]
  for (cc2, 0, 32) {
    // attr [0] pragma_emit_insn = "vector_dup"
    for (cc3, 0, 96) {
      T_subtract_x_x_red_0_local_UB[((cc2*96) + cc3)] = vector_dup(x_red_local_UB[cc2] if -2):float16:PI if -2
    }
  }
  // attr [T_subtract_x_x_red_local_UB] storage_scope = "local.UB"
  allocate T_subtract_x_x_red_local_UB[float16 * 32 * 96]
  // attr [0] pragma_emit_insn = "vec_binary_sub"
  for (cc3, 0, 3072) {
    T_subtract_x_x_red_local_UB[cc3] = (x_local_UB[cc3] if -2 - T_subtract_x_x_red_0_local_UB[cc3] if -2) if -2
  }
  // attr [T_exp_local_UB] storage_scope = "local.UB"
  allocate T_exp_local_UB[float16 * 32 * 96]
  // attr [0] pragma_emit_insn = "vec_single_exp"
  for (cc3, 0, 3072) {
    T_exp_local_UB[cc3] = exp(T_subtract_x_x_red_local_UB[cc3] if -2):float16:PI if -2
  }
  // attr [fp32_T_exp_local_UB] storage_scope = "local.UB"
  allocate fp32_T_exp_local_UB[float32 * 32 * 96]
  // attr [0] pragma_emit_insn = "vec_single_cast"
  for (cc3, 0, 3072) {
    fp32_T_exp_local_UB[cc3] = float32(T_exp_local_UB[cc3] if -2) if -2
  }
  // attr [fp32_T_exp_red_local_UB] storage_scope = "local.UB"
  allocate fp32_T_exp_red_local_UB[float32 * 32 * 1]
  // attr [0] pragma_emit_insn = "vector_dup"
  for (cc2, 0, 32) {
    fp32_T_exp_red_local_UB[cc2] = vector_dup(0f):float32:PI if -2
  }
  // attr [0] pragma_emit_insn = "vec_binary_add"
  for (cc2, 0, 32) {
    for (cc3, 0, 64) {
      fp32_T_exp_red_local_UB[cc2] = (fp32_T_exp_red_local_UB[cc2] if -2 + fp32_T_exp_local_UB[((cc2*96) + cc3)] if -2) if -2
    }
  }
  // attr [0] pragma_emit_insn = "vec_binary_add"
  for (cc2, 0, 32) {
    for (cc3, 0, 32) {
      fp32_T_exp_red_local_UB[cc2] = (fp32_T_exp_red_local_UB[cc2] if -2 + fp32_T_exp_local_UB[((cc2*96) + (64 + cc3))] if -2) if -2
    }
  }
  // attr [T_exp_red_local_UB] storage_scope = "local.UB"
  allocate T_exp_red_local_UB[float16 * 32 * 1]
  // attr [0] pragma_emit_insn = "vec_single_cast"
  for (cc2, 0, 32) {
    T_exp_red_local_UB[cc2] = float16(fp32_T_exp_red_local_UB[cc2] if -2) if -2
  }
  // attr [T_divide_T_exp_T_exp_red_4_local_UB] storage_scope = "local.UB"
  allocate T_divide_T_exp_T_exp_red_4_local_UB[float16 * 32 * 96]
  for (cc2, 0, 32) {
    // attr [0] pragma_emit_insn = "vector_dup"
    for (cc3, 0, 96) {
      T_divide_T_exp_T_exp_red_4_local_UB[((cc2*96) + cc3)] = vector_dup(T_exp_red_local_UB[cc2] if -2):float16:PI if -2
    }
  }
  // attr [T_divide_T_exp_T_exp_red_local_UB] storage_scope = "local.UB"
  allocate T_divide_T_exp_T_exp_red_local_UB[float16 * 32 * 96]
  // attr [0] pragma_emit_insn = "vec_binary_div"
  for (cc3, 0, 3072) {
    T_divide_T_exp_T_exp_red_local_UB[cc3] = (T_exp_local_UB[cc3] if -2/T_divide_T_exp_T_exp_red_4_local_UB[cc3] if -2) if -2
  }
  // attr [0] gm_addr = T_divide_T_exp_T_exp_red
  // attr [0] external_for_loop = (cc0 - 2)
  // attr [0] internal_for_loop = (cc3 - 3072)
  // attr [0] pragma_emit_insn = "dma_copy"
  for (cc3, 0, 3072) {
    T_divide_T_exp_T_exp_red[((((blockIdx.x*2) + cc0)*3072) + cc3)] = T_divide_T_exp_T_exp_red_local_UB[cc3] if -2
  }
}
