assert((num_args == 2), "k_transposed: num_args should be 2")
let arg0 = tvm_struct_get(args, 0, 12):handle:PI
let arg0.code = arg_type_ids[0]
let arg1 = tvm_struct_get(args, 1, 12):handle:PI
let arg1.code = arg_type_ids[1]
let x = tvm_struct_get(arg0, 0, 1):handle:PI
// attr [x] storage_alignment = 64
let arg0.shape = tvm_struct_get(arg0, 0, 2):handle:PI
let arg0.strides = tvm_struct_get(arg0, 0, 3):handle:PI
let dev_type = tvm_struct_get(arg0, 0, 10):int32:PI
let dev_id = tvm_struct_get(arg0, 0, 9):int32:PI
let T_transpose = tvm_struct_get(arg1, 0, 1):handle:PI
// attr [T_transpose] storage_alignment = 64
let arg1.shape = tvm_struct_get(arg1, 0, 2):handle:PI
let arg1.strides = tvm_struct_get(arg1, 0, 3):handle:PI
assert(((((arg0.code == 3) || (arg0.code == 13)) || (arg0.code == 7)) || (arg0.code == 4)), "k_transposed: Expect arg[0] to be pointer")
assert(((((arg1.code == 3) || (arg1.code == 13)) || (arg1.code == 7)) || (arg1.code == 4)), "k_transposed: Expect arg[1] to be pointer")
// attr ["default"] device_context_id = dev_id
// attr ["default"] device_context_type = dev_type
if ((dev_type != 1)) {
  tvm_call_packed("__tvm_set_device", dev_type, dev_id):int32:I
}
// attr [0] compute_scope = "k_transposed_compute_"
parallel (cc0, 0, 4) {
  for (cc2, 0, 6) {
    for (cc3, 0, 2) {
      // attr [x_local] storage_scope = "local"
      allocate x_local[float16 * 8 * 4]
      x_local[ramp((0*4), 1, 4)] = x[ramp(((((((cc0 % 2)*768) + (cc3*384)) + (0*48)) + ((cc0/2)*24)) + (cc2*4)), 1, 4)]
      x_local[ramp((1*4), 1, 4)] = x[ramp(((((((cc0 % 2)*768) + (cc3*384)) + (1*48)) + ((cc0/2)*24)) + (cc2*4)), 1, 4)]
      x_local[ramp((2*4), 1, 4)] = x[ramp(((((((cc0 % 2)*768) + (cc3*384)) + (2*48)) + ((cc0/2)*24)) + (cc2*4)), 1, 4)]
      x_local[ramp((3*4), 1, 4)] = x[ramp(((((((cc0 % 2)*768) + (cc3*384)) + (3*48)) + ((cc0/2)*24)) + (cc2*4)), 1, 4)]
      x_local[ramp((4*4), 1, 4)] = x[ramp(((((((cc0 % 2)*768) + (cc3*384)) + (4*48)) + ((cc0/2)*24)) + (cc2*4)), 1, 4)]
      x_local[ramp((5*4), 1, 4)] = x[ramp(((((((cc0 % 2)*768) + (cc3*384)) + (5*48)) + ((cc0/2)*24)) + (cc2*4)), 1, 4)]
      x_local[ramp((6*4), 1, 4)] = x[ramp(((((((cc0 % 2)*768) + (cc3*384)) + (6*48)) + ((cc0/2)*24)) + (cc2*4)), 1, 4)]
      x_local[ramp((7*4), 1, 4)] = x[ramp(((((((cc0 % 2)*768) + (cc3*384)) + (7*48)) + ((cc0/2)*24)) + (cc2*4)), 1, 4)]
      // attr [T_transpose_local] storage_scope = "local"
      allocate T_transpose_local[float16 * 4 * 8]
      MatrixTranspose(tvm_address_of(T_transpose_local[0]):handle:PI, tvm_address_of(x_local[0]):handle:PI, 8, 4):handle:I
      T_transpose[ramp(((((((cc0/2)*768) + (cc2*128)) + (0*32)) + ((cc0 % 2)*16)) + (cc3*8)), 1, 8)] = T_transpose_local[ramp((0*8), 1, 8)]
      T_transpose[ramp(((((((cc0/2)*768) + (cc2*128)) + (1*32)) + ((cc0 % 2)*16)) + (cc3*8)), 1, 8)] = T_transpose_local[ramp((1*8), 1, 8)]
      T_transpose[ramp(((((((cc0/2)*768) + (cc2*128)) + (2*32)) + ((cc0 % 2)*16)) + (cc3*8)), 1, 8)] = T_transpose_local[ramp((2*8), 1, 8)]
      T_transpose[ramp(((((((cc0/2)*768) + (cc2*128)) + (3*32)) + ((cc0 % 2)*16)) + (cc3*8)), 1, 8)] = T_transpose_local[ramp((3*8), 1, 8)]
    }
  }
}
