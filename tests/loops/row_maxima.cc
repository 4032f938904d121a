// attr ["INFO"] vectorized_bits = 256
// attr ["INFO"] vector_length = 8
for (cc1, 0, 16) {
  // attr ["INFO"] insert_sync = "insert_sync"
  x_red[cc1] = -3.40282e+38f
  // attr [x_red_temp0] storage_scope = "local"
  allocate x_red_temp0[float32 * 8]
  x_red_temp0[ramp(0, 1, 8)] = x8(-3.40282e+38f)
  for (cc3, 0, 25) {
    // attr ["INFO"] reduce_provide = "reduce_provide"
    x_red_temp0[ramp(0, 1, 8)] = max(x_red_temp0[ramp(0, 1, 8)], x[ramp(((cc1*200) + (cc3*8)), 1, 8)])
  }
  for (cc60, 0, 8) {
    x_red[cc1] = max(x_red[cc1], x_red_temp0[cc60])
  }
}
