#include "akg_reduce/reduce.cuh"
#include <cuda_fp16.h>
extern "C" __global__ void k_stitched_rows_kernel0( float* __restrict__ x,  float* __restrict__ g,  float* __restrict__ T_multiply_x_T_subtract_g_dot) {
  __shared__ float T_multiply_x_g_red_shared[1];
   float kahan_c1[1];
   float acc_1[1];
   float kahan_y1[1];
   float kahan_t1[1];
  __shared__ float red_buf1[256];
  if (((int)threadIdx.x) == 0) {
    T_multiply_x_g_red_shared[0] = 0.000000e+00f;
  }
  __syncthreads();
  kahan_c1[0] = 0.000000e+00f;
  acc_1[0] = 0.000000e+00f;
  (void)akg_reduce::AkgKahanAccumulation<float>(&(kahan_y1[0]), &(kahan_t1[0]), &(kahan_c1[0]), &(acc_1[0]), (x[((((int)blockIdx.y) * 256) + ((int)threadIdx.x))] * g[((((int)blockIdx.y) * 256) + ((int)threadIdx.x))]));
  (void)akg_reduce::AkgReduce<float,akg_reduce::SumOp, 256, 1, akg_reduce::REDUCE2D_X>(akg_reduce::SumOp(), &(T_multiply_x_g_red_shared[0]), red_buf1, acc_1[0], 256);
  __syncthreads();
  __syncthreads();
  T_multiply_x_T_subtract_g_dot[((((int)blockIdx.y) * 256) + ((int)threadIdx.x))] = (x[((((int)blockIdx.y) * 256) + ((int)threadIdx.x))] * (g[((((int)blockIdx.y) * 256) + ((int)threadIdx.x))] - T_multiply_x_g_red_shared[0]));
}
