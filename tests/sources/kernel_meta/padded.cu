#include <cuda_fp16.h>
extern "C" __global__ void k_padded_kernel0( float* __restrict__ x,  float* __restrict__ T_pad_x) {
  for (int cc3 = 0; cc3 < 2; ++cc3) {
    if (((cc3 * 32) + ((int)threadIdx.x)) <= 33) {
      T_pad_x[(((((int)threadIdx.y) * 34) + (cc3 * 32)) + ((int)threadIdx.x))] = ((((1 <= ((int)threadIdx.y)) && (3 <= ((cc3 * 32) + ((int)threadIdx.x)))) && (((cc3 * 32) + ((int)threadIdx.x)) < 32)) ? x[((((cc3 * 32) + (((int)threadIdx.y) * 29)) + ((int)threadIdx.x)) - 32)] : 0.000000e+00f);
    }
  }
}
