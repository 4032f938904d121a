#include "akg_reduce/reduce.cuh"
#include <cuda_fp16.h>
extern "C" __global__ void k_atomic_columns_kernel0( float* __restrict__ x,  float* __restrict__ sums,  void* __restrict__ fake_0) {
  __shared__ float x_red_shared[64];
   float kahan_c0[1];
   float acc_0[1];
   float kahan_y0[1];
   float kahan_t0[1];
  __shared__ float red_buf0[512];
  if (((int)threadIdx.y) == 0) {
    x_red_shared[((int)threadIdx.x)] = 0.000000e+00f;
  }
  __syncthreads();
  kahan_c0[0] = 0.000000e+00f;
  acc_0[0] = 0.000000e+00f;
  for (int cc3 = 0; cc3 < 5; ++cc3) {
    (void)akg_reduce::AkgKahanAccumulation<float>(&(kahan_y0[0]), &(kahan_t0[0]), &(kahan_c0[0]), &(acc_0[0]), x[((((((int)blockIdx.x) * 2560) + (cc3 * 512)) + (((int)threadIdx.y) * 64)) + ((int)threadIdx.x))]);
  }
  (void)akg_reduce::AkgReduce<float,akg_reduce::SumOp, 64, 8, akg_reduce::REDUCE2D_Y>(akg_reduce::SumOp(), &(x_red_shared[((int)threadIdx.x)]), red_buf0, acc_0[0], 64);
  __syncthreads();
  if (((int)threadIdx.y) == 0) {
    (void)akg_reduce::AkgAtomicReturn<float,akg_reduce::SumOp>(x_red_shared[((int)threadIdx.x)], &(sums[((int)threadIdx.x)]), akg_reduce::SumOp());
  }
  __syncthreads();
}
