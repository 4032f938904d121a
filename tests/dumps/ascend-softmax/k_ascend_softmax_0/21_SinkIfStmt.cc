// attr [compute(x_red, 0x55ca96c81760)] realize_scope = ""
realize x_red<float16>([0, 2048], [0, 1]) {
  produce x_red {
    for (ax0, 0, 2048) {
      x_red(ax0, 0) = -65504h
      for (k1, 0, 96) {
        // attr [[iter_var(k1, range(min=0, ext=96))]] reduce_update = ""
        x_red(ax0, 0) = max(x_red(ax0, 0), x(ax0, k1))
      }
    }
  }
  // attr [placeholder(T_subtract_x_x_red_0, 0x55ca962636c0)] realize_scope = ""
  realize T_subtract_x_x_red_0<float16>([0, 2048], [0, 96]) {
    // attr [compute(T_subtract_x_x_red, 0x55ca96c20720)] realize_scope = ""
    realize T_subtract_x_x_red<float16>([0, 2048], [0, 96]) {
      produce T_subtract_x_x_red {
        for (ax0, 0, 2048) {
          for (ax1, 0, 96) {
            T_subtract_x_x_red_0(ax0, ax1) = x_red(ax0, 0)
            T_subtract_x_x_red(ax0, ax1) = (x(ax0, ax1) - T_subtract_x_x_red_0(ax0, ax1))
          }
        }
      }
      // attr [compute(T_exp, 0x55ca96b88700)] realize_scope = ""
      realize T_exp<float16>([0, 2048], [0, 96]) {
        produce T_exp {
          for (ax0, 0, 2048) {
            for (ax1, 0, 96) {
              T_exp(ax0, ax1) = exp(T_subtract_x_x_red(ax0, ax1)):float16:PI
            }
          }
        }
        // attr [compute(T_exp_red, 0x55ca9633c8d0)] realize_scope = ""
        realize T_exp_red<float16>([0, 2048], [0, 1]) {
          realize fp32_T_exp_red<float32>([0, 2048], [0, 1]) {
            realize fp32_T_exp<float32>([0, 2048], [0, 96]) {
              produce fp32_T_exp {
                for (ax0, 0, 2048) {
                  for (k1, 0, 96) {
                    fp32_T_exp(ax0, k1) = float32(T_exp(ax0, k1))
                  }
                }
              }
              produce fp32_T_exp_red {
                for (ax0, 0, 2048) {
                  fp32_T_exp_red(ax0, 0) = 0f
                  for (k1, 0, 96) {
                    // attr [[iter_var(k1, range(min=0, ext=96))]] reduce_update = ""
                    fp32_T_exp_red(ax0, 0) = (fp32_T_exp_red(ax0, 0) + fp32_T_exp(ax0, k1))
                  }
                }
              }
              produce T_exp_red {
                for (ax0, 0, 2048) {
                  T_exp_red(ax0, 0) = float16(fp32_T_exp_red(ax0, 0))
                }
              }
            }
          }
          // attr [placeholder(T_divide_T_exp_T_exp_red_4, 0x55ca96b39c50)] realize_scope = ""
          realize T_divide_T_exp_T_exp_red_4<float16>([0, 2048], [0, 96]) {
            // attr [compute(T_divide_T_exp_T_exp_red, 0x55ca9677d750)] realize_scope = ""
            realize T_divide_T_exp_T_exp_red<float16>([0, 2048], [0, 96]) {
              produce T_divide_T_exp_T_exp_red {
                for (ax0, 0, 2048) {
                  for (ax1, 0, 96) {
                    T_divide_T_exp_T_exp_red_4(ax0, ax1) = T_exp_red(ax0, 0)
                    T_divide_T_exp_T_exp_red(ax0, ax1) = (T_exp(ax0, ax1)/T_divide_T_exp_T_exp_red_4(ax0, ax1))
                  }
                }
              }
            }
          }
        }
      }
    }
  }
}
