#include <cuda_fp16.h>
extern "C" __global__ void k_bias_with_tail_kernel0( float* __restrict__ x,  float* __restrict__ bias,  float* __restrict__ T_add_x_bias) {
  T_add_x_bias[((((int)blockIdx.x) * 75) + ((int)threadIdx.x))] = (x[((((int)blockIdx.x) * 75) + ((int)threadIdx.x))] + bias[((int)threadIdx.x)]);
}
