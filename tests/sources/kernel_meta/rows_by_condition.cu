#include <cuda_fp16.h>
extern "C" __global__ void k_rows_by_condition_kernel0( bool* __restrict__ c,  float* __restrict__ x,  float* __restrict__ z,  float* __restrict__ T_where) {
  __shared__ signed char c_shared[6];
  if (((int)threadIdx.x) <= 5) {
    c_shared[((int)threadIdx.x)] = ((signed char)((bool)(( signed char*)c)[((int)threadIdx.x)]));
  }
  __syncthreads();
  T_where[((int)threadIdx.x)] = ((((int)((bool)c_shared[(((int)threadIdx.x) / 6)])) == 0) ? z[((int)threadIdx.x)] : x[((int)threadIdx.x)]);
  __syncthreads();
}
