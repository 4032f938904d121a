unrolled (cc2, 0, 8) {
  T_cast_T_divide_x[ramp((cc2*8), 1, 8)] = int32x8((x[ramp((cc2*8), 1, 8)]*x8(0.0243902f)))
}
