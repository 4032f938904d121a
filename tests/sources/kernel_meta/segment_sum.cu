#include "akg_reduce/reduce.cuh"
#include <cuda_fp16.h>
extern "C" __global__ void k_segment_sum_kernel0( float* __restrict__ x,  int* __restrict__ ids,  float* __restrict__ T_uss_x_ids) {
  if ((0 <= ids[((((int)blockIdx.x) * 32) + ((int)threadIdx.y))]) && (ids[((((int)blockIdx.x) * 32) + ((int)threadIdx.y))] < 16)) {
    (void)akg_reduce::AkgAtomicReturn<float,akg_reduce::SumOp>(x[(((((int)blockIdx.x) * 256) + (((int)threadIdx.y) * 8)) + ((int)threadIdx.x))], &(T_uss_x_ids[((ids[((((int)blockIdx.x) * 32) + ((int)threadIdx.y))] * 8) + ((int)threadIdx.x))]), akg_reduce::SumOp());
  }
}
