// attr [compute(T_multiply_u_v, 0x55ca96b8a910)] realize_scope = ""
realize T_multiply_u_v<float32>([0, 1]) {
  produce T_multiply_u_v {
    T_multiply_u_v(0) = (u(0)*v(0))
  }
}
