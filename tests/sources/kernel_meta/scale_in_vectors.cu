#include <cuda_fp16.h>
extern "C" __global__ void k_scale_in_vectors_kernel0( float* __restrict__ x,  float* __restrict__ T_multiply_x) {
   float x_local[4];
  (( float4*)(x_local + 0))[0] = (( float4*)(x + ((((int)blockIdx.x) * 1024) + (((int)threadIdx.x) * 4))))[0];
  for (int cc2 = 0; cc2 < 4; ++cc2) {
    x_local[cc2] = (x_local[cc2] * 3.000000e+00f);
  }
  (( float4*)(T_multiply_x + ((((int)blockIdx.x) * 1024) + (((int)threadIdx.x) * 4))))[0] = (( float4*)(x_local + 0))[0];
}
