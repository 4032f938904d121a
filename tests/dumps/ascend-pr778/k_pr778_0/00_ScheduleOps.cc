// attr [compute(T_reshapeinput_0, 0x55ca96cb0cd0)] realize_scope = ""
realize T_reshapeinput_0<float32>([0, 12288]) {
  produce T_reshapeinput_0 {
    for (ax0, 0, 12288) {
      T_reshapeinput_0(ax0) = input_0(floormod(floordiv(ax0, 1024), 12), floormod(ax0, 1024))
    }
  }
  // attr [compute(T_multiply_input_2, 0x55ca96c89950)] realize_scope = ""
  realize T_multiply_input_2<float32>([0, 1]) {
    produce T_multiply_input_2 {
      T_multiply_input_2(0) = input_2(0)
    }
    // attr [compute(T_add_input_3, 0x55ca96c795b0)] realize_scope = ""
    realize T_add_input_3<float32>([0, 1]) {
      produce T_add_input_3 {
        T_add_input_3(0) = (input_3(0) + 1e-05f)
      }
      // attr [compute(T_divide_T_multiply_input_2_T_add_input_3, 0x55ca96c4c400)] realize_scope = ""
      realize T_divide_T_multiply_input_2_T_add_input_3<float32>([0, 1]) {
        produce T_divide_T_multiply_input_2_T_add_input_3 {
          T_divide_T_multiply_input_2_T_add_input_3(0) = (T_multiply_input_2(0)/T_add_input_3(0))
        }
        // attr [compute(T_multiply_T_divide_T_multiply_input_2_T_add_input_3, 0x55ca96c20720)] realize_scope = ""
        realize T_multiply_T_divide_T_multiply_input_2_T_add_input_3<float32>([0, 1]) {
          produce T_multiply_T_divide_T_multiply_input_2_T_add_input_3 {
            T_multiply_T_divide_T_multiply_input_2_T_add_input_3(0) = (T_divide_T_multiply_input_2_T_add_input_3(0)*0.125f)
          }
          // attr [compute(T_broadcast_to, 0x55ca96b88700)] realize_scope = ""
          realize T_broadcast_to<float32>([0, 12288]) {
            produce T_broadcast_to {
              for (ax0, 0, 12288) {
                T_broadcast_to(ax0) = T_multiply_T_divide_T_multiply_input_2_T_add_input_3(0)
              }
            }
            // attr [compute(T_subtract_input_12_input_13, 0x55ca963015a0)] realize_scope = ""
            realize T_subtract_input_12_input_13<float32>([0, 12288], [0, 6288]) {
              produce T_subtract_input_12_input_13 {
                for (ax0, 0, 12288) {
                  for (ax1, 0, 6288) {
                    T_subtract_input_12_input_13(ax0, ax1) = (input_12(ax0, ax1) - input_13(ax0, ax1))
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
