// attr [compute(T_add_x, 0x561241a10d90)] realize_scope = ""
realize T_add_x<float32>([0, 1]) {
  produce T_add_x {
    T_add_x(0) = (x(0) + 1f)
  }
}
