// attr [compute(x_red, 0x55f659ff4f60)] realize_scope = ""
realize x_red<float32>([0, 64], [0, 1]) {
  produce x_red {
    for (ax0, 0, 64) {
      x_red(ax0, 0) = 0f
      for (k1, 0, 128) {
        // attr [[iter_var(k1, range(min=0, ext=128))]] reduce_update = ""
        x_red(ax0, 0) = (x_red(ax0, 0) + x(ax0, k1))
      }
    }
  }
}
