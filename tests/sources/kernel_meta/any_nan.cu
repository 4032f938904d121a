#include <cuda_fp16.h>
extern "C" __global__ void k_any_nan_kernel0( float* __restrict__ x,  float* __restrict__ flag,  void* __restrict__ fake_0) {
   float x_local[4];
   signed char T_isnan_local[4];
  (( float4*)(x_local + 0))[0] = (( float4*)(x + ((((long long int)blockIdx.x) * (long long int)128) + (((long long int)threadIdx.x) * (long long int)4))))[0];
  for (int cc2 = 0; cc2 < 4; ++cc2) {
    T_isnan_local[cc2] = ((signed char)(x_local[cc2] != x_local[cc2]));
    if ((bool)0 < ((bool)T_isnan_local[cc2])) {
      flag[0] = 1.000000e+00f;
    }
  }
}
