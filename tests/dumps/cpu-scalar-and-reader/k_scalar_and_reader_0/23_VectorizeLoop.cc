for (cc0, 0, 131072) {
  if ((cc0 == 0)) {
    T_add_step[0] = (step[0] + 1f)
  }
  T_multiply_x_T_add_step[cc0] = (x[cc0]*T_add_step[0])
}
parallel (cc0, 0, 96) {
  unrolled (cc2, 0, 32) {
    T_negative_other[ramp(((cc0*256) + (cc2*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (cc2*8)), 1, 8)])
  }
}
