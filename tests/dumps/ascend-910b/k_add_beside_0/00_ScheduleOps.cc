// attr [compute(T_add_a_b, 0x55ca96c4b810)] realize_scope = ""
realize T_add_a_b<float32>([0, 1048576]) {
  produce T_add_a_b {
    for (ax0, 0, 1048576) {
      T_add_a_b(ax0) = (a(ax0) + b(ax0))
    }
  }
}
