#include <cuda_fp16.h>
extern "C" __global__ void k_all_blocks_repeat_kernel0( half* __restrict__ x,  float* __restrict__ z,  float* __restrict__ T_add_T_cast_T_divide_T_broadcast_to_z) {
  for (int cc0 = 0; cc0 < 45000; ++cc0) {
    for (int cc4 = 0; cc4 < 4; ++cc4) {
      T_add_T_cast_T_divide_T_broadcast_to_z[(((cc0 * 2560) + (cc4 * 640)) + ((int)threadIdx.x))] = (((float)(x[((cc0 * 64) + (((int)threadIdx.x) % 64))] * __float2half_rn(2.500000e-01f))) + z[(((cc0 * 2560) + (cc4 * 640)) + ((int)threadIdx.x))]);
    }
  }
}
