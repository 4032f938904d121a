#include <cuda_fp16.h>
extern "C" __global__ void k_times_zero_kernel0( void* __restrict__ x,  float* __restrict__ z,  float* __restrict__ T_add_T_multiply_x_z) {
   float z_local[4];
  (( float4*)(z_local + 0))[0] = (( float4*)(z + ((((int)blockIdx.x) * 128) + (((int)threadIdx.x) * 4))))[0];
  (( float4*)(T_add_T_multiply_x_z + ((((int)blockIdx.x) * 128) + (((int)threadIdx.x) * 4))))[0] = (( float4*)(z_local + 0))[0];
}
