unrolled (cc2, 0, 8) {
  T_where[ramp((cc2*8), 1, 8)] = select((int32x8((ids[ramp((cc2*8), 1, 8)] != x8(3))) == x8(0)), (x8(0f) - x[ramp((cc2*8), 1, 8)]), x[ramp((cc2*8), 1, 8)])
}
