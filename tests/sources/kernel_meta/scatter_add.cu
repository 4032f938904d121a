#include "akg_reduce/reduce.cuh"
#include <cuda_fp16.h>
extern "C" __global__ void k_scatter_add_kernel0( void* __restrict__ x,  int* __restrict__ ids,  float* __restrict__ updates,  float* __restrict__ T_tsa_x_ids_updates) {
  if ((0 <= ids[((((int)blockIdx.x) * 32) + ((int)threadIdx.y))]) && (ids[((((int)blockIdx.x) * 32) + ((int)threadIdx.y))] < 16)) {
    (void)akg_reduce::AkgAtomicReturn<float,akg_reduce::SumOp>(updates[(((((int)blockIdx.x) * 256) + (((int)threadIdx.y) * 8)) + ((int)threadIdx.x))], &(T_tsa_x_ids_updates[((ids[((((int)blockIdx.x) * 32) + ((int)threadIdx.y))] * 8) + ((int)threadIdx.x))]), akg_reduce::SumOp());
  }
}
