#include <cuda_fp16.h>
extern "C" __global__ void k_pad_of_bytes_kernel0( signed char* __restrict__ x,  int* __restrict__ T_pad_x) {
  T_pad_x[((((int)threadIdx.y) * 23) + ((int)threadIdx.x))] = ((2 <= ((int)threadIdx.x)) ? ((int)x[(((((int)threadIdx.y) * 21) + ((int)threadIdx.x)) - 2)]) : 0);
}
