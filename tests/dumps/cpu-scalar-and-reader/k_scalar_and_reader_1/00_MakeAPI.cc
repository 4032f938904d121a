assert((num_args == 6), "k_scalar_and_reader: num_args should be 6")
let arg0 = tvm_struct_get(args, 0, 12):handle:PI
let arg0.code = arg_type_ids[0]
let arg1 = tvm_struct_get(args, 1, 12):handle:PI
let arg1.code = arg_type_ids[1]
let arg2 = tvm_struct_get(args, 2, 12):handle:PI
let arg2.code = arg_type_ids[2]
let arg3 = tvm_struct_get(args, 3, 12):handle:PI
let arg3.code = arg_type_ids[3]
let arg4 = tvm_struct_get(args, 4, 12):handle:PI
let arg4.code = arg_type_ids[4]
let arg5 = tvm_struct_get(args, 5, 12):handle:PI
let arg5.code = arg_type_ids[5]
let step = tvm_struct_get(arg0, 0, 1):handle:PI
// attr [step] storage_alignment = 64
let arg0.shape = tvm_struct_get(arg0, 0, 2):handle:PI
let arg0.strides = tvm_struct_get(arg0, 0, 3):handle:PI
let dev_type = tvm_struct_get(arg0, 0, 10):int32:PI
let dev_id = tvm_struct_get(arg0, 0, 9):int32:PI
let x = tvm_struct_get(arg1, 0, 1):handle:PI
// attr [x] storage_alignment = 64
let arg1.shape = tvm_struct_get(arg1, 0, 2):handle:PI
let arg1.strides = tvm_struct_get(arg1, 0, 3):handle:PI
let other = tvm_struct_get(arg2, 0, 1):handle:PI
// attr [other] storage_alignment = 64
let arg2.shape = tvm_struct_get(arg2, 0, 2):handle:PI
let arg2.strides = tvm_struct_get(arg2, 0, 3):handle:PI
let T_add_step = tvm_struct_get(arg3, 0, 1):handle:PI
// attr [T_add_step] storage_alignment = 64
let arg3.shape = tvm_struct_get(arg3, 0, 2):handle:PI
let arg3.strides = tvm_struct_get(arg3, 0, 3):handle:PI
let T_multiply_x_T_add_step = tvm_struct_get(arg4, 0, 1):handle:PI
// attr [T_multiply_x_T_add_step] storage_alignment = 64
let arg4.shape = tvm_struct_get(arg4, 0, 2):handle:PI
let arg4.strides = tvm_struct_get(arg4, 0, 3):handle:PI
let T_negative_other = tvm_struct_get(arg5, 0, 1):handle:PI
// attr [T_negative_other] storage_alignment = 64
let arg5.shape = tvm_struct_get(arg5, 0, 2):handle:PI
let arg5.strides = tvm_struct_get(arg5, 0, 3):handle:PI
assert(((((arg0.code == 3) || (arg0.code == 13)) || (arg0.code == 7)) || (arg0.code == 4)), "k_scalar_and_reader: Expect arg[0] to be pointer")
assert(((((arg1.code == 3) || (arg1.code == 13)) || (arg1.code == 7)) || (arg1.code == 4)), "k_scalar_and_reader: Expect arg[1] to be pointer")
assert(((((arg2.code == 3) || (arg2.code == 13)) || (arg2.code == 7)) || (arg2.code == 4)), "k_scalar_and_reader: Expect arg[2] to be pointer")
assert(((((arg3.code == 3) || (arg3.code == 13)) || (arg3.code == 7)) || (arg3.code == 4)), "k_scalar_and_reader: Expect arg[3] to be pointer")
assert(((((arg4.code == 3) || (arg4.code == 13)) || (arg4.code == 7)) || (arg4.code == 4)), "k_scalar_and_reader: Expect arg[4] to be pointer")
assert(((((arg5.code == 3) || (arg5.code == 13)) || (arg5.code == 7)) || (arg5.code == 4)), "k_scalar_and_reader: Expect arg[5] to be pointer")
// attr ["default"] device_context_id = dev_id
// attr ["default"] device_context_type = dev_type
if ((dev_type != 1)) {
  tvm_call_packed("__tvm_set_device", dev_type, dev_id):int32:I
}
// attr [0] compute_scope = "k_scalar_and_reader_compute_"
for (cc0, 0, 131072) {
  if ((cc0 == 0)) {
    T_add_step[0] = (step[0] + 1f)
  }
  T_multiply_x_T_add_step[cc0] = (x[cc0]*T_add_step[0])
}
parallel (cc0, 0, 96) {
  T_negative_other[ramp(((cc0*256) + (0*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (0*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (1*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (1*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (2*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (2*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (3*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (3*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (4*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (4*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (5*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (5*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (6*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (6*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (7*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (7*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (8*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (8*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (9*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (9*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (10*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (10*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (11*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (11*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (12*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (12*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (13*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (13*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (14*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (14*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (15*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (15*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (16*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (16*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (17*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (17*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (18*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (18*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (19*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (19*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (20*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (20*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (21*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (21*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (22*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (22*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (23*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (23*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (24*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (24*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (25*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (25*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (26*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (26*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (27*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (27*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (28*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (28*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (29*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (29*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (30*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (30*8)), 1, 8)])
  T_negative_other[ramp(((cc0*256) + (31*8)), 1, 8)] = (x8(0f) - other[ramp(((cc0*256) + (31*8)), 1, 8)])
}
