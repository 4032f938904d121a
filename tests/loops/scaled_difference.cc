parallel (cc0, 0, 150) {
  for (cc1, 0, 32) {
    for (cc2, 0, 2) {
      T_multiply_T_subtract_x_z[ramp((((cc0*518) + (cc2*259)) + (cc1*8)), 1, 8)] = ((x[ramp((((cc0*518) + (cc2*259)) + (cc1*8)), 1, 8)] - z[ramp((cc1*8), 1, 8)])*x8(0.797885f))
    }
  }
  for (cc2, 0, 2) {
    T_multiply_T_subtract_x_z[ramp((((cc0*518) + (cc2*259)) + 256), 1, 2)] = ((x[ramp((((cc0*518) + (cc2*259)) + 256), 1, 2)] - z[ramp(256, 1, 2)])*x2(0.797885f))
    T_multiply_T_subtract_x_z[((((cc0*518) + (cc2*259)) + 2) + 256)] = ((x[((((cc0*518) + (cc2*259)) + 2) + 256)] - z[(2 + 256)])*0.797885f)
  }
}
