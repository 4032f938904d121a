parallel (cc0, 0, 4) {
  for (cc2, 0, 6) {
    for (cc3, 0, 2) {
      // attr [x_local] storage_scope = "local"
      allocate x_local[float32 * 8 * 4]
      unrolled (cc4, 0, 8) {
        x_local[ramp((cc4*4), 1, 4)] = x[ramp(((((((cc0 % 2)*768) + (cc3*384)) + (cc4*48)) + ((cc0/2)*24)) + (cc2*4)), 1, 4)]
      }
      // attr [T_transpose_local] storage_scope = "local"
      allocate T_transpose_local[float32 * 4 * 8]
      MatrixTranspose(tvm_address_of(T_transpose_local[0]):handle:PI, tvm_address_of(x_local[0]):handle:PI, 8, 4):handle:I
      unrolled (cc4, 0, 4) {
        T_transpose[ramp(((((((cc0/2)*768) + (cc2*128)) + (cc4*32)) + ((cc0 % 2)*16)) + (cc3*8)), 1, 8)] = T_transpose_local[ramp((cc4*8), 1, 8)]
      }
    }
  }
}
