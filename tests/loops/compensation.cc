unrolled (cc2, 0, 8) {
  T_subtract_T_subtract_T_add_s_t_s_t[ramp((cc2*8), 1, 8)] = x8(0f)
}
