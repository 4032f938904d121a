// attr [compute(T_add_a_b, 0x556662eeb360)] realize_scope = ""
realize T_add_a_b<float32>([0, 1048576]) {
  produce T_add_a_b {
    for (ax0, 0, 1048576) {
      T_add_a_b(ax0) = (a(ax0) + b(ax0))
    }
  }
  // attr [compute(T_multiply_c_c, 0x556662ed0d10)] realize_scope = ""
  realize T_multiply_c_c<float32>([0, 64]) {
    produce T_multiply_c_c {
      for (ax0, 0, 64) {
        T_multiply_c_c(ax0) = (c(ax0)*c(ax0))
      }
    }
  }
}
