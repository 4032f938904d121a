// attr [compute(T_multiply_a_a, 0x56124110d0b0)] realize_scope = ""
realize T_multiply_a_a<float32>([0, 16384]) {
  produce T_multiply_a_a {
    for (ax0, 0, 16384) {
      T_multiply_a_a(ax0) = (a(ax0)*a(ax0))
    }
  }
}
