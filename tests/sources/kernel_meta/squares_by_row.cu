#include "akg_reduce/reduce.cuh"
#include <cuda_fp16.h>
extern "C" __global__ void k_squares_by_row_kernel0( float* __restrict__ x,  float* __restrict__ T_multiply_x_x_red) {
  __shared__ float T_multiply_x_x_red_shared[1];
   float kahan_c0[1];
   float acc_0[1];
   float kahan_y0[1];
   float kahan_t0[1];
  __shared__ float red_buf0[256];
  if (((int)threadIdx.x) == 0) {
    T_multiply_x_x_red_shared[0] = 0.000000e+00f;
  }
  __syncthreads();
  kahan_c0[0] = 0.000000e+00f;
  acc_0[0] = 0.000000e+00f;
  for (int cc3 = 0; cc3 < 2; ++cc3) {
    if (((cc3 * 256) + ((int)threadIdx.x)) <= 299) {
      (void)akg_reduce::AkgKahanAccumulation<float>(&(kahan_y0[0]), &(kahan_t0[0]), &(kahan_c0[0]), &(acc_0[0]), (x[(((((int)blockIdx.y) * 300) + (cc3 * 256)) + ((int)threadIdx.x))] * x[(((((int)blockIdx.y) * 300) + (cc3 * 256)) + ((int)threadIdx.x))]));
    }
  }
  (void)akg_reduce::AkgReduce<float,akg_reduce::SumOp, 256, 1, akg_reduce::REDUCE2D_X>(akg_reduce::SumOp(), &(T_multiply_x_x_red_shared[0]), red_buf0, acc_0[0], 256);
  __syncthreads();
  if (((int)threadIdx.x) == 0) {
    T_multiply_x_x_red[((int)blockIdx.y)] = T_multiply_x_x_red_shared[0];
  }
  __syncthreads();
}
