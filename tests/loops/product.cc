// attr [x_local] storage_scope = "local"
allocate x_local[float32 * 10 * 40 * 4]
for (cc6, 0, 10) {
  for (cc7, 0, 10) {
    // attr [x_local_register] storage_scope = "local"
    allocate x_local_register[float32 * 4 * 4]
    unrolled (cc8, 0, 4) {
      x_local_register[ramp((cc8*4), 1, 4)] = x[ramp((((cc6*160) + (cc8*40)) + (cc7*4)), 1, 4)]
    }
    MatrixTranspose(tvm_address_of(x_local_register[0]):handle:PI, tvm_address_of(x_local_register[0]):handle:PI, 4, 4):handle:I
    unrolled (cc9, 0, 4) {
      x_local[ramp((((cc6*160) + (cc7*16)) + (cc9*4)), 1, 4)] = x_local_register[ramp((cc9*4), 1, 4)]
    }
  }
}
// attr [w_local] storage_scope = "local"
allocate w_local[float32 * 2 * 40 * 24]
// attr ["INFO"] row_major_matrix_b = "row_major_matrix_b"
for (cc9, 0, 40) {
  for (cc10, 0, 2) {
    unrolled (cc12, 0, 3) {
      w_local[ramp((((cc10*960) + (cc9*24)) + (cc12*8)), 1, 8)] = w[ramp((((cc9*56) + (cc10*24)) + (cc12*8)), 1, 8)]
    }
  }
}
// attr ["INFO"] insert_sync = "insert_sync"
for (cc9, 0, 40) {
  for (cc10, 0, 48) {
    T_batch_matmul_x_w[((cc9*56) + cc10)] = 0f
  }
}
for (cc9, 0, 10) {
  for (cc10, 0, 2) {
    // attr [T_batch_matmul_x_w_local] storage_scope = "local"
    allocate T_batch_matmul_x_w_local[float32 * 4 * 24]
    // attr ["INFO"] row_major_matrix_c = "row_major_matrix_c"
    unrolled (cc11, 0, 4) {
      unrolled (cc14, 0, 3) {
        T_batch_matmul_x_w_local[ramp(((cc11*24) + (cc14*8)), 1, 8)] = T_batch_matmul_x_w[ramp(((((cc9*224) + (cc11*56)) + (cc10*24)) + (cc14*8)), 1, 8)]
      }
    }
    for (cc11, 0, 40) {
      unrolled (cc12, 0, 4) {
        unrolled (cc13, 0, 3) {
          // attr ["INFO"] reduce_provide = "reduce_provide"
          T_batch_matmul_x_w_local[ramp(((cc12*24) + (cc13*8)), 1, 8)] = (T_batch_matmul_x_w_local[ramp(((cc12*24) + (cc13*8)), 1, 8)] + (x8(x_local[(((cc9*160) + (cc11*4)) + cc12)])*w_local[ramp((((cc10*960) + (cc11*24)) + (cc13*8)), 1, 8)]))
        }
      }
    }
    unrolled (cc11, 0, 4) {
      unrolled (cc14, 0, 3) {
        T_batch_matmul_x_w[ramp(((((cc9*224) + (cc11*56)) + (cc10*24)) + (cc14*8)), 1, 8)] = T_batch_matmul_x_w_local[ramp(((cc11*24) + (cc14*8)), 1, 8)]
      }
    }
  }
}
// attr [w_local] storage_scope = "local"
allocate w_local[float32 * 1 * 40 * 8]
// attr ["INFO"] row_major_matrix_b = "row_major_matrix_b"
for (cc9, 0, 40) {
  w_local[ramp((cc9*8), 1, 8)] = w[ramp(((cc9*56) + 48), 1, 8)]
}
// attr ["INFO"] insert_sync = "insert_sync"
for (cc9, 0, 40) {
  for (cc10, 0, 8) {
    T_batch_matmul_x_w[(((cc9*56) + cc10) + 48)] = 0f
  }
}
for (cc9, 0, 10) {
  // attr [T_batch_matmul_x_w_local] storage_scope = "local"
  allocate T_batch_matmul_x_w_local[float32 * 4 * 8]
  // attr ["INFO"] row_major_matrix_c = "row_major_matrix_c"
  unrolled (cc11, 0, 4) {
    T_batch_matmul_x_w_local[ramp((cc11*8), 1, 8)] = T_batch_matmul_x_w[ramp((((cc9*224) + (cc11*56)) + 48), 1, 8)]
  }
  for (cc11, 0, 40) {
    unrolled (cc12, 0, 4) {
      // attr ["INFO"] reduce_provide = "reduce_provide"
      T_batch_matmul_x_w_local[ramp((cc12*8), 1, 8)] = (T_batch_matmul_x_w_local[ramp((cc12*8), 1, 8)] + (x8(x_local[(((cc9*160) + (cc11*4)) + cc12)])*w_local[ramp((cc11*8), 1, 8)]))
    }
  }
  unrolled (cc11, 0, 4) {
    T_batch_matmul_x_w[ramp((((cc9*224) + (cc11*56)) + 48), 1, 8)] = T_batch_matmul_x_w_local[ramp((cc11*8), 1, 8)]
  }
}
