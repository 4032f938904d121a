parallel (cc0, 0, 2) {
  parallel (cc1, 0, 2) {
    for (cc2, 0, 6) {
      for (cc3, 0, 2) {
        // attr [placeholder(x_local, 0x560fb4db9ce0)] realize_scope = "local"
        realize x_local<float16>([0, 8], [0, 4]) {
          unrolled (cc4, 0, 8) {
            vectorized (cc5, 0, 4) {
              x_local(cc4, cc5) = x((((16*cc1) + (8*cc3)) + cc4), (((24*cc0) + (4*cc2)) + cc5))
            }
          }
          // attr [placeholder(T_transpose_local, 0x560fb4d86180)] realize_scope = "local"
          realize T_transpose_local<float16>([0, 4], [0, 8]) {
            MatrixTranspose(tvm_address_of(T_transpose_local(0, 0)):handle:PI, tvm_address_of(x_local(0, 0)):handle:PI, 8, 4):handle:I
            unrolled (cc4, 0, 4) {
              vectorized (cc5, 0, 8) {
                T_transpose((((24*cc0) + (4*cc2)) + cc4), (((16*cc1) + (8*cc3)) + cc5)) = T_transpose_local(cc4, cc5)
              }
            }
          }
        }
      }
    }
  }
}
