#include "akg_reduce/reduce.cuh"
#include <cuda_fp16.h>
extern "C" __global__ void k_centred_rows_kernel0( float* __restrict__ x,  float* __restrict__ T_subtract_x_x_red) {
  __shared__ float x_red_shared[1];
   float kahan_c0[1];
   float acc_0[1];
   float kahan_y0[1];
   float kahan_t0[1];
  __shared__ float red_buf0[1];
  x_red_shared[0] = 0.000000e+00f;
  kahan_c0[0] = 0.000000e+00f;
  acc_0[0] = 0.000000e+00f;
  for (int cc3 = 0; cc3 < 32; ++cc3) {
    (void)akg_reduce::AkgKahanAccumulation<float>(&(kahan_y0[0]), &(kahan_t0[0]), &(kahan_c0[0]), &(acc_0[0]), x[((((int)blockIdx.y) * 32) + cc3)]);
  }
  (void)akg_reduce::AkgReduce<float,akg_reduce::SumOp, 1, 1, akg_reduce::REDUCE2D_X>(akg_reduce::SumOp(), &(x_red_shared[0]), red_buf0, acc_0[0], 1);
  for (int cc31 = 31; cc31 < 63; ++cc31) {
    T_subtract_x_x_red[(((((int)blockIdx.y) * 32) + cc31) - 31)] = (x[(((((int)blockIdx.y) * 32) + cc31) - 31)] - x_red_shared[0]);
  }
  __syncthreads();
}
