// attr ["INFO"] vectorized_bits = 256
// attr ["INFO"] vector_length = 16
for (cc4, 0, 6) {
  if ((cc4 == 0)) {
    x_red[ramp(0, 1, 8)] = x8(0h)
  }
  // attr ["INFO"] reduce_provide = "reduce_provide"
  x_red[ramp(0, 1, 8)] = (x_red[ramp(0, 1, 8)] + x[ramp((cc4*8), 1, 8)])
}
