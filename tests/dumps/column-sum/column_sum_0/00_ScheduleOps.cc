// attr [compute(x_red, 0x55d00a5d8cc0)] realize_scope = ""
realize x_red<float32>([0, 1], [0, 128]) {
  produce x_red {
    for (ax1, 0, 128) {
      x_red(0, ax1) = 0f
      for (k0, 0, 64) {
        // attr [[iter_var(k0, range(min=0, ext=64))]] reduce_update = ""
        x_red(0, ax1) = (x_red(0, ax1) + x(k0, ax1))
      }
    }
  }
}
