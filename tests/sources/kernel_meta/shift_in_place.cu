#include <cuda_fp16.h>
extern "C" __global__ void k_shift_in_place_kernel0( float* __restrict__ x,  void* __restrict__ fake_0) {
   float x_local[4];
  if (1 <= ((((int)blockIdx.x) * 16) + ((int)threadIdx.y))) {
    (( float4*)(x_local + 0))[0] = (( float4*)(x + ((((((int)blockIdx.x) * 4096) + (((int)threadIdx.y) * 256)) + (((int)threadIdx.x) * 4)) - 256)))[0];
  }
  for (int cc5 = 0; cc5 < 4; ++cc5) {
    x_local[cc5] = ((1 <= ((((int)blockIdx.x) * 16) + ((int)threadIdx.y))) ? x_local[cc5] : 0.000000e+00f);
  }
  (( float4*)(x + (((((int)blockIdx.x) * 4096) + (((int)threadIdx.y) * 256)) + (((int)threadIdx.x) * 4))))[0] = (( float4*)(x_local + 0))[0];
}
