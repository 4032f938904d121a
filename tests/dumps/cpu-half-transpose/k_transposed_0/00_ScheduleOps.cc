// attr [compute(T_transpose, 0x560fb4d0d970)] realize_scope = ""
realize T_transpose<float16>([0, 48], [0, 32]) {
  produce T_transpose {
    for (ax0, 0, 48) {
      for (ax1, 0, 32) {
        T_transpose(ax0, ax1) = x(ax1, ax0)
      }
    }
  }
}
