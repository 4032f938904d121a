// attr [compute(T_add_a_b, 0x55ca96c78520)] realize_scope = ""
realize T_add_a_b<float32>([0, 1048576]) {
  produce T_add_a_b {
    for (ax0, 0, 1048576) {
      T_add_a_b(ax0) = (a(ax0) + b(ax0))
    }
  }
  // attr [compute(T_multiply_u_v, 0x55ca96c20720)] realize_scope = ""
  realize T_multiply_u_v<float32>([0, 64]) {
    produce T_multiply_u_v {
      for (ax0, 0, 64) {
        T_multiply_u_v(ax0) = (u(ax0)*v(ax0))
      }
    }
  }
}
