// attr [extern(T_uss_x_ids, 0x561945308970)] realize_scope = ""
realize T_uss_x_ids<float32>([0, 16]) {
  produce T_uss_x_ids {
    // attr [[buffer(x, 0x56194537ee00), Tensor(shape=[512], op.name=x)]] buffer_bind_scope = tvm_tuple(0, 512):handle:I
    // attr [[buffer(ids, 0x561944c11df0), Tensor(shape=[512], op.name=ids)]] buffer_bind_scope = tvm_tuple(0, 512):handle:I
    // attr [[buffer(T_uss_x_ids, 0x56194537a450), Tensor(shape=[16], op.name=T_uss_x_ids)]] buffer_bind_scope = tvm_tuple(0, 16):handle:I
    // attr [0] extern_scope = 0
    for (i0, 0, 512) {
      if (((ids(i0) >= 0) && (ids(i0) < 16))) {
        T_uss_x_ids(ids(i0)) = (x(i0) + T_uss_x_ids(ids(i0)))
      }
    }
  }
}
