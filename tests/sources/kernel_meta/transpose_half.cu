#include <cuda_fp16.h>
extern "C" __global__ void k_transpose_half_kernel0( float* __restrict__ x,  half* __restrict__ T_transpose) {
  __shared__ float x_shared[1056];
  if ((((((int)blockIdx.y) * 32) + (((int)threadIdx.x) % 32)) <= 89) && (((((int)blockIdx.x) * 32) + (((int)threadIdx.x) / 32)) <= 69)) {
    x_shared[(((((int)threadIdx.x) / 32) * 33) + (((int)threadIdx.x) % 32))] = x[((((((int)blockIdx.x) * 2880) + ((((int)threadIdx.x) / 32) * 90)) + (((int)blockIdx.y) * 32)) + (((int)threadIdx.x) % 32))];
  }
  __syncthreads();
  if ((((((int)blockIdx.y) * 32) + (((int)threadIdx.x) / 32)) <= 89) && (((((int)blockIdx.x) * 32) + (((int)threadIdx.x) % 32)) <= 69)) {
    T_transpose[((((((int)blockIdx.y) * 2240) + ((((int)threadIdx.x) / 32) * 70)) + (((int)blockIdx.x) * 32)) + (((int)threadIdx.x) % 32))] = ((half)x_shared[(((((int)threadIdx.x) % 32) * 33) + (((int)threadIdx.x) / 32))]);
  }
  __syncthreads();
}
