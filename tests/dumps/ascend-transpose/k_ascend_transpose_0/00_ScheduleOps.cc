// attr [compute(T_transpose, 0x55ca96c78960)] realize_scope = ""
realize T_transpose<float32>([0, 700], [0, 300]) {
  produce T_transpose {
    for (ax0, 0, 700) {
      for (ax1, 0, 300) {
        T_transpose(ax0, ax1) = x(ax1, ax0)
      }
    }
  }
}
