// attr [1] pragma_multi_core_depth = 1
// attr [0] alloc_out = 1
// attr [input_0_local_UB] storage_scope = "local.UB"
allocate input_0_local_UB[float32 * 8]
// attr [T_multiply_T_divide_T_multiply_input_2_T_add_input_3_local_UB] storage_scope = "local.UB"
allocate T_multiply_T_divide_T_multiply_input_2_T_add_input_3_local_UB[float32 * 8]
// attr [input_3_local_UB] storage_scope = "local.UB"
allocate input_3_local_UB[float32 * 8]
// attr [0] isolate_range = 2
// attr [0] gm_addr_rw = input_3
// attr [0] pragma_emit_insn = "dma_copy"
input_3_local_UB[0] = input_3[0] if -2
// attr [T_add_input_3_local_UB] storage_scope = "local.UB"
allocate T_add_input_3_local_UB[float32 * 8]
// attr [0] pragma_emit_insn = "vadds"
T_add_input_3_local_UB[0] = vadds(input_3_local_UB[0] if -2, 1e-05f):float32:PI if -2
// attr [input_2_local_UB] storage_scope = "local.UB"
allocate input_2_local_UB[float32 * 8]
// attr [0] gm_addr_rw = input_2
// attr [0] pragma_emit_insn = "dma_copy"
input_2_local_UB[0] = input_2[0] if -2
// attr [T_divide_T_multiply_input_2_T_add_input_3_local_UB] storage_scope = "local.UB"
allocate T_divide_T_multiply_input_2_T_add_input_3_local_UB[float32 * 8]
// attr [0] pragma_emit_insn = "vec_binary_div"
T_divide_T_multiply_input_2_T_add_input_3_local_UB[0] = (input_2_local_UB[0] if -2/T_add_input_3_local_UB[0] if -2) if -2
// attr [0] gm_addr = T_add_input_3
// attr [0] external_for_loop = 0
// attr [0] internal_for_loop = 0
// attr [0] pragma_emit_insn = "dma_copy"
T_add_input_3[0] = T_add_input_3_local_UB[0] if -2
// attr [0] pragma_emit_insn = "vmuls"
T_multiply_T_divide_T_multiply_input_2_T_add_input_3_local_UB[0] = vmuls(T_divide_T_multiply_input_2_T_add_input_3_local_UB[0] if -2, 0.125f):float32:PI
// attr [0] gm_addr = T_broadcast_to
// attr [0] external_for_loop = 0
// attr [0] internal_for_loop = 0
// attr [0] pragma_emit_insn = "dma_copy"
T_broadcast_to[cc1] = T_multiply_T_divide_T_multiply_input_2_T_add_input_3_local_UB[0]
// attr [0] gm_addr_rw = input_0
// attr [0] pragma_emit_insn = "dma_copy"
input_0_local_UB[0] = input_0[0] if -2
// attr [T_reshapeinput_0_local_UB] storage_scope = "local.UB"
allocate T_reshapeinput_0_local_UB[float32 * 8]
// attr [0] pragma_emit_insn = "scalar_dma"
T_reshapeinput_0_local_UB[0] = input_0_local_UB[0] if -2
// attr [0] gm_addr = T_reshapeinput_0
// attr [0] external_for_loop = 0
// attr [0] internal_for_loop = 0
// attr [0] pragma_emit_insn = "dma_copy"
T_reshapeinput_0[cc1] = T_reshapeinput_0_local_UB[0]
for (cc1, 0, 6288) {
  // attr [input_13_local_UB] storage_scope = "local.UB"
  allocate input_13_local_UB[float32 * 8]
  // attr [0] gm_addr_rw = input_13
  // attr [0] pragma_emit_insn = "dma_copy"
  input_13_local_UB[0] = input_13[cc1] if -2
  // attr [input_12_local_UB] storage_scope = "local.UB"
  allocate input_12_local_UB[float32 * 8]
  // attr [0] gm_addr_rw = input_12
  // attr [0] pragma_emit_insn = "dma_copy"
  input_12_local_UB[0] = input_12[cc1] if -2
  // attr [T_subtract_input_12_input_13_local_UB] storage_scope = "local.UB"
  allocate T_subtract_input_12_input_13_local_UB[float32 * 8]
  // attr [0] pragma_emit_insn = "vec_binary_sub"
  T_subtract_input_12_input_13_local_UB[0] = (input_12_local_UB[0] if -2 - input_13_local_UB[0] if -2)
  // attr [0] gm_addr = T_subtract_input_12_input_13
  // attr [0] external_for_loop = (cc1 - 6288)
  // attr [0] internal_for_loop = 0
  // attr [0] pragma_emit_insn = "dma_copy"
  T_subtract_input_12_input_13[cc1] = T_subtract_input_12_input_13_local_UB[0]
}
for (cc1, 0, 6000) {
  // attr [0] isolate_range = 2
  // attr [0] gm_addr = T_broadcast_to
  // attr [0] external_for_loop = (cc1 - 6000)
  // attr [0] internal_for_loop = 0
  // attr [0] pragma_emit_insn = "dma_copy"
  T_broadcast_to[(cc1 + 6288)] = T_multiply_T_divide_T_multiply_input_2_T_add_input_3_local_UB[0]
  // attr [0] gm_addr_rw = input_0
  // attr [0] pragma_emit_insn = "dma_copy"
  input_0_local_UB[0] = input_0[((((cc1 + 6288)/1024)*1024) + ((cc1 + 144) % 1024))] if -2
  // attr [T_reshapeinput_0_local_UB] storage_scope = "local.UB"
  allocate T_reshapeinput_0_local_UB[float32 * 8]
  // attr [0] pragma_emit_insn = "scalar_dma"
  T_reshapeinput_0_local_UB[0] = input_0_local_UB[0] if -2
  // attr [0] gm_addr = T_reshapeinput_0
  // attr [0] external_for_loop = (cc1 - 6000)
  // attr [0] internal_for_loop = 0
  // attr [0] pragma_emit_insn = "dma_copy"
  T_reshapeinput_0[(cc1 + 6288)] = T_reshapeinput_0_local_UB[0]
}
for (cc0, 0, 12287) {
  // attr [0] alloc_out = 1
  // attr [input_3_local_UB] storage_scope = "local.UB"
  allocate input_3_local_UB[float32 * 8]
  // attr [0] isolate_range = 2
  // attr [0] gm_addr_rw = input_3
  // attr [0] pragma_emit_insn = "dma_copy"
  input_3_local_UB[0] = input_3[0] if -2
  // attr [T_add_input_3_local_UB] storage_scope = "local.UB"
  allocate T_add_input_3_local_UB[float32 * 8]
  // attr [0] pragma_emit_insn = "vadds"
  T_add_input_3_local_UB[0] = vadds(input_3_local_UB[0] if -2, 1e-05f):float32:PI if -2
  // attr [input_2_local_UB] storage_scope = "local.UB"
  allocate input_2_local_UB[float32 * 8]
  // attr [0] gm_addr_rw = input_2
  // attr [0] pragma_emit_insn = "dma_copy"
  input_2_local_UB[0] = input_2[0] if -2
  // attr [T_divide_T_multiply_input_2_T_add_input_3_local_UB] storage_scope = "local.UB"
  allocate T_divide_T_multiply_input_2_T_add_input_3_local_UB[float32 * 8]
  // attr [0] pragma_emit_insn = "vec_binary_div"
  T_divide_T_multiply_input_2_T_add_input_3_local_UB[0] = (input_2_local_UB[0] if -2/T_add_input_3_local_UB[0] if -2) if -2
  // attr [0] gm_addr = T_add_input_3
  // attr [0] external_for_loop = (cc0 - 12287)
  // attr [0] internal_for_loop = 0
  // attr [0] pragma_emit_insn = "dma_copy"
  T_add_input_3[0] = T_add_input_3_local_UB[0] if -2
  // attr [T_multiply_T_divide_T_multiply_input_2_T_add_input_3_local_UB] storage_scope = "local.UB"
  allocate T_multiply_T_divide_T_multiply_input_2_T_add_input_3_local_UB[float32 * 8]
  // attr [0] pragma_emit_insn = "vmuls"
  T_multiply_T_divide_T_multiply_input_2_T_add_input_3_local_UB[0] = vmuls(T_divide_T_multiply_input_2_T_add_input_3_local_UB[0] if -2, 0.125f):float32:PI
  // attr [0] gm_addr = T_broadcast_to
  // attr [0] external_for_loop = (cc0 - 12287)
  // attr [0] internal_for_loop = 0
  // attr [0] pragma_emit_insn = "dma_copy"
  T_broadcast_to[cc1] = T_multiply_T_divide_T_multiply_input_2_T_add_input_3_local_UB[0]
  // attr [input_0_local_UB] storage_scope = "local.UB"
  allocate input_0_local_UB[float32 * 8]
  // attr [0] gm_addr_rw = input_0
  // attr [0] pragma_emit_insn = "dma_copy"
  input_0_local_UB[0] = input_0[0] if -2
  // attr [T_reshapeinput_0_local_UB] storage_scope = "local.UB"
  allocate T_reshapeinput_0_local_UB[float32 * 8]
  // attr [0] pragma_emit_insn = "scalar_dma"
  T_reshapeinput_0_local_UB[0] = input_0_local_UB[0] if -2
  // attr [0] gm_addr = T_reshapeinput_0
  // attr [0] external_for_loop = (cc0 - 12287)
  // attr [0] internal_for_loop = 0
  // attr [0] pragma_emit_insn = "dma_copy"
  T_reshapeinput_0[cc1] = T_reshapeinput_0_local_UB[0]
  for (cc1, 0, 6288) {
    // attr [input_13_local_UB] storage_scope = "local.UB"
    allocate input_13_local_UB[float32 * 8]
    // attr [0] gm_addr_rw = input_13
    // attr [0] pragma_emit_insn = "dma_copy"
    input_13_local_UB[0] = input_13[(((cc0 + 1)*6288) + cc1)] if -2
    // attr [input_12_local_UB] storage_scope = "local.UB"
    allocate input_12_local_UB[float32 * 8]
    // attr [0] gm_addr_rw = input_12
    // attr [0] pragma_emit_insn = "dma_copy"
    input_12_local_UB[0] = input_12[(((cc0 + 1)*6288) + cc1)] if -2
    // attr [T_subtract_input_12_input_13_local_UB] storage_scope = "local.UB"
    allocate T_subtract_input_12_input_13_local_UB[float32 * 8]
    // attr [0] pragma_emit_insn = "vec_binary_sub"
    T_subtract_input_12_input_13_local_UB[0] = (input_12_local_UB[0] if -2 - input_13_local_UB[0] if -2)
    // attr [0] gm_addr = T_subtract_input_12_input_13
    // attr [0] external_for_loop = ((cc0 - 12287)*(cc1 - 6288))
    // attr [0] internal_for_loop = 0
    // attr [0] pragma_emit_insn = "dma_copy"
    T_subtract_input_12_input_13[(((cc0 + 1)*6288) + cc1)] = T_subtract_input_12_input_13_local_UB[0]
  }
}
