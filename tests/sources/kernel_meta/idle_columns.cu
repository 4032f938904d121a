#include "akg_reduce/reduce.cuh"
#include <cuda_fp16.h>
extern "C" __global__ void k_idle_columns_kernel0( float* __restrict__ x,  float* __restrict__ sums,  void* __restrict__ fake_0) {
  __shared__ float x_red_shared[168];
   float kahan_c0[1];
   float acc_0[1];
   float kahan_y0[1];
   float kahan_t0[1];
  __shared__ float red_buf0[1024];
  if (((int)threadIdx.y) == 0) {
    for (int cc2 = 0; cc2 < 2; ++cc2) {
      if (((cc2 * 128) + ((int)threadIdx.x)) <= 167) {
        x_red_shared[((cc2 * 128) + ((int)threadIdx.x))] = 0.000000e+00f;
      }
    }
  }
  __syncthreads();
  for (int cc21 = 0; cc21 < 2; ++cc21) {
    kahan_c0[0] = 0.000000e+00f;
    acc_0[0] = 0.000000e+00f;
    if (((cc21 * 128) + ((int)threadIdx.x)) <= 167) {
      for (int cc3 = 0; cc3 < 7; ++cc3) {
        if ((((((int)threadIdx.y) * 7) + cc3) <= 54) && ((((((int)blockIdx.x) * 55) + (cc3 * 8)) + ((int)threadIdx.y)) <= 599)) {
          (void)akg_reduce::AkgKahanAccumulation<float>(&(kahan_y0[0]), &(kahan_t0[0]), &(kahan_c0[0]), &(acc_0[0]), x[(((((((int)blockIdx.x) * 9240) + (cc3 * 1344)) + (((int)threadIdx.y) * 168)) + (cc21 * 128)) + ((int)threadIdx.x))]);
        }
      }
    }
    (void)akg_reduce::AkgReduce<float,akg_reduce::SumOp, 128, 8, akg_reduce::REDUCE2D_Y>(akg_reduce::SumOp(), &(x_red_shared[((cc21 * 128) + ((int)threadIdx.x))]), red_buf0, acc_0[0], 128);
  }
  __syncthreads();
  if (((int)threadIdx.y) == 0) {
    for (int cc22 = 0; cc22 < 2; ++cc22) {
      if (((cc22 * 128) + ((int)threadIdx.x)) <= 167) {
        (void)akg_reduce::AkgAtomicReturn<float,akg_reduce::SumOp>(x_red_shared[((cc22 * 128) + ((int)threadIdx.x))], &(sums[((cc22 * 128) + ((int)threadIdx.x))]), akg_reduce::SumOp());
      }
    }
  }
  __syncthreads();
}
