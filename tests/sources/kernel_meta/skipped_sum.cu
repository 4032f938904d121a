#include <cuda_fp16.h>
extern "C" __global__ void k_skipped_sum_kernel0( float* __restrict__ x,  float* __restrict__ x_red) {
  for (int cc1 = 0; cc1 < 6; ++cc1) {
    if (cc1 == 0) {
      x_red[0] = 0.000000e+00f;
    }
    x_red[0] = (x_red[0] + x[cc1]);
  }
}
