// attr [compute(T_multiply_a_a, 0x559730d50cc0)] realize_scope = ""
realize T_multiply_a_a<float32>([0, 16384]) {
  produce T_multiply_a_a {
    for (ax0, 0, 16384) {
      T_multiply_a_a(ax0) = (a(ax0)*a(ax0))
    }
  }
  // attr [compute(T_add_x, 0x559730d013b0)] realize_scope = ""
  realize T_add_x<float32>([0, 1]) {
    produce T_add_x {
      T_add_x(0) = (x(0) + 1f)
    }
  }
}
