unrolled (cc2, 0, 8) {
  T_maximum_T_tanh_x[ramp((cc2*8), 1, 8)] = max(tanh(x[ramp((cc2*8), 1, 8)]):float32x8:PI, x8(0.1f))
}
