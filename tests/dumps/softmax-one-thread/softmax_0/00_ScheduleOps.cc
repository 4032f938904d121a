// attr [compute(x_red, 0x55d00a5d8cc0)] realize_scope = ""
realize x_red<float32>([0, 256], [0, 1]) {
  produce x_red {
    for (ax0, 0, 256) {
      x_red(ax0, 0) = -3.40282e+38f
      for (k1, 0, 1024) {
        // attr [[iter_var(k1, range(min=0, ext=1024))]] reduce_update = ""
        x_red(ax0, 0) = max(x_red(ax0, 0), x(ax0, k1))
      }
    }
  }
  // attr [compute(T_exp_red, 0x55d00a5d9020)] realize_scope = ""
  realize T_exp_red<float32>([0, 256], [0, 1]) {
    produce T_exp_red {
      for (ax0, 0, 256) {
        T_exp_red(ax0, 0) = 0f
        for (k1, 0, 1024) {
          // attr [[iter_var(k1, range(min=0, ext=1024))]] reduce_update = ""
          T_exp_red(ax0, 0) = (T_exp_red(ax0, 0) + exp((x(ax0, k1) - x_red(ax0, 0))):float32:PI)
        }
      }
    }
    // attr [compute(T_divide_T_exp_T_exp_red, 0x55d00a5d90c0)] realize_scope = ""
    realize T_divide_T_exp_T_exp_red<float32>([0, 256], [0, 1024]) {
      produce T_divide_T_exp_T_exp_red {
        for (ax0, 0, 256) {
          for (ax1, 0, 1024) {
            T_divide_T_exp_T_exp_red(ax0, ax1) = (exp((x(ax0, ax1) - x_red(ax0, 0))):float32:PI/T_exp_red(ax0, 0))
          }
        }
      }
    }
  }
}
