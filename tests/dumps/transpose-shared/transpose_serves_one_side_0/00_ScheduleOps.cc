// attr [compute(T_transpose, 0x55d00a5d8cc0)] realize_scope = ""
realize T_transpose<float32>([0, 128], [0, 64]) {
  produce T_transpose {
    for (ax0, 0, 128) {
      for (ax1, 0, 64) {
        T_transpose(ax0, ax1) = x(ax1, ax0)
      }
    }
  }
}
