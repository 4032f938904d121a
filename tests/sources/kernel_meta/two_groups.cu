#include "akg_reduce/reduce.cuh"
#include <cuda_fp16.h>
extern "C" __global__ void k_two_groups_kernel0( float* __restrict__ x,  half* __restrict__ z,  float* __restrict__ x_red,  half* __restrict__ T_multiply_z) {
  __shared__ char total_shared_memory[144];
  if (((int)blockIdx.x) < 8) {
    if (((int)threadIdx.x) < 32) {
      float* x_red_shared = (float*)(total_shared_memory + 128);
       float kahan_c0[1];
       float acc_0[1];
       float kahan_y0[1];
       float kahan_t0[1];
      float* red_buf0 = (float*)(total_shared_memory + 0);
      if (((int)threadIdx.x) == 0) {
        x_red_shared[0] = 0.000000e+00f;
      }
      __syncthreads();
      kahan_c0[0] = 0.000000e+00f;
      acc_0[0] = 0.000000e+00f;
      for (int cc3 = 0; cc3 < 2; ++cc3) {
        if (((cc3 * 32) + ((int)threadIdx.x)) <= 39) {
          (void)akg_reduce::AkgKahanAccumulation<float>(&(kahan_y0[0]), &(kahan_t0[0]), &(kahan_c0[0]), &(acc_0[0]), x[(((((int)blockIdx.x) * 40) + (cc3 * 32)) + ((int)threadIdx.x))]);
        }
      }
      (void)akg_reduce::AkgReduce<float,akg_reduce::SumOp, 32, 1, akg_reduce::REDUCE2D_X>(akg_reduce::SumOp(), &(x_red_shared[0]), red_buf0, acc_0[0], 32);
      __syncthreads();
      if (((int)threadIdx.x) == 0) {
        x_red[((int)blockIdx.x)] = x_red_shared[0];
      }
      __syncthreads();
    }
  } else {
     half z_local[8];
    (( float4*)(z_local + 0))[0] = (( float4*)(z + (((((int)blockIdx.x) % 4) * 1024) + (((int)threadIdx.x) * 8))))[0];
    for (int cc2 = 0; cc2 < 8; ++cc2) {
      z_local[cc2] = (z_local[cc2] * __float2half_rn(2.000000e+00f));
    }
    (( float4*)(T_multiply_z + ((((((int)blockIdx.x) - 8) % 4) * 1024) + ((((int)threadIdx.x) % 128) * 8))))[0] = (( float4*)(z_local + 0))[0];
  }
}
