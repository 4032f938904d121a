// attr [iter_var(blockIdx.x, , blockIdx.x)] thread_extent = 16
// attr [b_local_UB] storage_scope = "local.UB"
allocate b_local_UB[float32 * 65536]
// attr [0] isolate_range = 2
// attr [0] gm_addr_rw = b
// attr [0] pragma_emit_insn = "dma_copy"
for (cc1, 0, 65536) {
  b_local_UB[cc1] = b[((blockIdx.x*65536) + cc1)] if -2
}
// attr [a_local_UB] storage_scope = "local.UB"
allocate a_local_UB[float32 * 65536]
// attr [0] gm_addr_rw = a
// attr [0] pragma_emit_insn = "dma_copy"
for (cc1, 0, 65536) {
  a_local_UB[cc1] = a[((blockIdx.x*65536) + cc1)] if -2
}
// attr [T_add_a_b_local_UB] storage_scope = "local.UB"
allocate T_add_a_b_local_UB[float32 * 65536]
// attr [0] pragma_emit_insn = "vec_binary_add"
for (cc1, 0, 65536) {
  T_add_a_b_local_UB[cc1] = (a_local_UB[cc1] if -2 + b_local_UB[cc1] if -2) if -2
}
// attr [0] gm_addr = T_add_a_b
// attr [0] external_for_loop = 0
// attr [0] internal_for_loop = (cc1 - 65536)
// attr [0] pragma_emit_insn = "dma_copy"
for (cc1, 0, 65536) {
  T_add_a_b[((blockIdx.x*65536) + cc1)] = T_add_a_b_local_UB[cc1] if -2
}
