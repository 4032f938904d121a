#include <cuda_fp16.h>
extern "C" __global__ void k_one_step_kernel0( float* __restrict__ x,  float* __restrict__ T_negative_compute) {
  T_negative_compute[((((int)blockIdx.x) * 256) + ((int)threadIdx.x))] = (0.000000e+00f - x[(((((int)blockIdx.x) * 768) + ((int)threadIdx.x)) + 256)]);
}
