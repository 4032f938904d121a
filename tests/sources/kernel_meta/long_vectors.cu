#include <cuda_fp16.h>
extern "C" __global__ void k_long_vectors_kernel0( long long int* __restrict__ x,  long long int* __restrict__ T_add_x) {
   long long int x_local[2];
  (( int4*)(x_local + 0))[0] = (( int4*)(x + ((((int)blockIdx.x) * 512) + (((int)threadIdx.x) * 2))))[0];
  for (int cc2 = 0; cc2 < 2; ++cc2) {
    x_local[cc2] = (x_local[cc2] + (long long int)5);
  }
  (( int4*)(T_add_x + ((((int)blockIdx.x) * 512) + (((int)threadIdx.x) * 2))))[0] = (( int4*)(x_local + 0))[0];
}
