unrolled (cc2, 0, 8) {
  T_log[ramp((cc2*8), 1, 8)] = log((exp(x[ramp((cc2*8), 1, 8)]):float32x8:PI + x8(1f))):float32x8:PI
}
