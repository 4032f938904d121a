#include <cuda_fp16.h>
extern "C" __global__ void k_round_to_float_kernel0( float* __restrict__ x,  int* __restrict__ T_round_x) {
  T_round_x[((int)threadIdx.x)] = ((int)roundf(x[((int)threadIdx.x)]));
}
