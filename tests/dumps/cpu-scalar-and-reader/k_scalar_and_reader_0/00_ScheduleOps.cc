// attr [compute(T_add_step, 0x560fb4c18890)] realize_scope = ""
realize T_add_step<float32>([0, 1]) {
  produce T_add_step {
    T_add_step(0) = (step(0) + 1f)
  }
  // attr [compute(T_multiply_x_T_add_step, 0x560fb4525fe0)] realize_scope = ""
  realize T_multiply_x_T_add_step<float32>([0, 131072]) {
    produce T_multiply_x_T_add_step {
      for (ax0, 0, 131072) {
        T_multiply_x_T_add_step(ax0) = (x(ax0)*T_add_step(0))
      }
    }
    // attr [compute(T_negative_other, 0x560fb4423dd0)] realize_scope = ""
    realize T_negative_other<float32>([0, 24576]) {
      produce T_negative_other {
        for (ax0, 0, 24576) {
          T_negative_other(ax0) = (0f - other(ax0))
        }
      }
    }
  }
}
