// attr [v_local_UB] storage_scope = "local.UB"
allocate v_local_UB[float32 * 8]
// attr [0] isolate_range = 2
// attr [0] gm_addr_rw = v
// attr [0] pragma_emit_insn = "dma_copy"
v_local_UB[0] = v[0] if -2
// attr [u_local_UB] storage_scope = "local.UB"
allocate u_local_UB[float32 * 8]
// attr [0] gm_addr_rw = u
// attr [0] pragma_emit_insn = "dma_copy"
u_local_UB[0] = u[0] if -2
// attr [T_multiply_u_v_local_UB] storage_scope = "local.UB"
allocate T_multiply_u_v_local_UB[float32 * 8]
// attr [0] pragma_emit_insn = "vec_binary_mul"
T_multiply_u_v_local_UB[0] = (u_local_UB[0] if -2*v_local_UB[0] if -2) if -2
// attr [0] gm_addr = T_multiply_u_v
// attr [0] external_for_loop = 0
// attr [0] internal_for_loop = 0
// attr [0] pragma_emit_insn = "dma_copy"
T_multiply_u_v[0] = T_multiply_u_v_local_UB[0] if -2
