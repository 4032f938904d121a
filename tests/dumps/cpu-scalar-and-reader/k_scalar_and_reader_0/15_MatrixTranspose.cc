for (cc0, 0, 131072) {
  if ((cc0 == 0)) {
    T_add_step(0) = (step(0) + 1f)
  }
  T_multiply_x_T_add_step(cc0) = (x(cc0)*T_add_step(0))
}
parallel (cc0, 0, 96) {
  unrolled (cc2, 0, 32) {
    vectorized (cc3, 0, 8) {
      T_negative_other((((256*cc0) + (8*cc2)) + cc3)) = (0f - other((((256*cc0) + (8*cc2)) + cc3)))
    }
  }
}
