// attr ["INFO"] vectorized_bits = 256
// attr ["INFO"] vector_length = 8
parallel (cc0, 0, 96) {
  // attr ["INFO"] insert_sync = "insert_sync"
  T_multiply_x_x_red[cc0] = 0f
  // attr [T_multiply_x_x_red_temp0] storage_scope = "local"
  allocate T_multiply_x_x_red_temp0[float32 * 8]
  T_multiply_x_x_red_temp0[ramp(0, 1, 8)] = x8(0f)
  for (cc3, 0, 125) {
    // attr ["INFO"] reduce_provide = "reduce_provide"
    T_multiply_x_x_red_temp0[ramp(0, 1, 8)] = (T_multiply_x_x_red_temp0[ramp(0, 1, 8)] + (x[ramp(((cc0*1003) + (cc3*8)), 1, 8)]*x[ramp(((cc0*1003) + (cc3*8)), 1, 8)]))
  }
  for (cc6, 0, 3) {
    // attr ["INFO"] reduce_provide = "reduce_provide"
    T_multiply_x_x_red[cc0] = (T_multiply_x_x_red[cc0] + (x[(((cc0*1003) + cc6) + 1000)]*x[(((cc0*1003) + cc6) + 1000)]))
  }
  for (cc60, 0, 8) {
    T_multiply_x_x_red[cc0] = (T_multiply_x_x_red[cc0] + T_multiply_x_x_red_temp0[cc60])
  }
}
