// attr [placeholder(T_add_a_b, 0x55ca96b69500)] realize_scope = ""
realize T_add_a_b<float32>([0, 1048576]) {
  produce T_add_a_b {
    for (cc0, 0, 1048576) {
      T_add_a_b(cc0) = (a(cc0) + b(cc0))
    }
  }
}
