#include <cuda_fp16.h>
#include "akg_mma_lib/wmma.hpp"
extern "C" __global__ void k_product_with_bias_kernel0( half* __restrict__ a,  half* __restrict__ w,  half* __restrict__ bias,  half* __restrict__ T_add_T_batch_matmul_a_w_bias) {
   float4 w_shared_transfer[2];
  __shared__ half w_shared[9216];
   float4 a_shared_transfer[4];
  akg::wmma::fragment<nvcuda::wmma::matrix_b, 16, 16, 8, half, nvcuda::wmma::col_major> w_local[2];
  akg::wmma::fragment<nvcuda::wmma::matrix_a, 16, 16, 8, half, nvcuda::wmma::row_major> a_local[4];
  akg::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 8, float> T_batch_matmul_a_w_local[8];
  #pragma unroll
  for (int cc3 = 0; cc3 < 2; ++cc3) {
    (( float4*)(( half*)(w_shared_transfer + ((long long int)cc3))))[0] = (( float4*)(w + ((((((long long int)blockIdx.x) * (long long int)4096) + ((((long long int)threadIdx.x) / (long long int)4) * (long long int)64)) + (((long long int)(cc3 * 32)) * (long long int)64)) + ((((long long int)threadIdx.x) % (long long int)4) * (long long int)8))))[0];
  }
  #pragma unroll
  for (int cc31 = 0; cc31 < 2; ++cc31) {
    ((__shared__ float4*)(w_shared + (((((((((long long int)threadIdx.x) / (long long int)4) + ((long long int)(cc31 * 32))) / (long long int)16) * (long long int)576) + ((((long long int)threadIdx.x) % (long long int)4) * (long long int)144)) + ((((((long long int)threadIdx.x) / (long long int)4) + ((long long int)(cc31 * 32))) % (long long int)16) * (long long int)8)) + ((long long int)0))))[0] = (( float4*)(( half*)(w_shared_transfer + ((long long int)cc31))))[0];
  }
  #pragma unroll
  for (int cc32 = 0; cc32 < 4; ++cc32) {
    (( float4*)(( half*)(a_shared_transfer + ((long long int)cc32))))[0] = (( float4*)(a + ((((((long long int)blockIdx.y) * (long long int)8192) + ((((long long int)threadIdx.x) / (long long int)4) * (long long int)64)) + (((long long int)(cc32 * 32)) * (long long int)64)) + ((((long long int)threadIdx.x) % (long long int)4) * (long long int)8))))[0];
  }
  #pragma unroll
  for (int cc33 = 0; cc33 < 4; ++cc33) {
    ((__shared__ float4*)(w_shared + ((((((((((long long int)threadIdx.x) / (long long int)4) + ((long long int)(cc33 * 32))) / (long long int)16) * (long long int)576) + ((((long long int)threadIdx.x) % (long long int)4) * (long long int)144)) + ((((((long long int)threadIdx.x) / (long long int)4) + ((long long int)(cc33 * 32))) % (long long int)16) * (long long int)8)) + ((long long int)0)) + ((long long int)(1 * 2304)))))[0] = (( float4*)(( half*)(a_shared_transfer + ((long long int)cc33))))[0];
  }
  __syncthreads();
  for (int cc2_outer = 0; cc2_outer < 1; ++cc2_outer) {
    #pragma unroll
    for (int cc34 = 0; cc34 < 2; ++cc34) {
      (( float4*)(( half*)(w_shared_transfer + ((long long int)cc34))))[0] = (( float4*)(w + (((((((long long int)blockIdx.x) * (long long int)4096) + ((((long long int)threadIdx.x) / (long long int)4) * (long long int)64)) + (((long long int)(cc34 * 32)) * (long long int)64)) + ((((long long int)threadIdx.x) % (long long int)4) * (long long int)8)) + ((long long int)((cc2_outer * 32) + 32)))))[0];
    }
    #pragma unroll
    for (int cc35 = 0; cc35 < 4; ++cc35) {
      (( float4*)(( half*)(a_shared_transfer + ((long long int)cc35))))[0] = (( float4*)(a + (((((((long long int)blockIdx.y) * (long long int)8192) + ((((long long int)threadIdx.x) / (long long int)4) * (long long int)64)) + (((long long int)(cc35 * 32)) * (long long int)64)) + ((((long long int)threadIdx.x) % (long long int)4) * (long long int)8)) + ((long long int)((cc2_outer * 32) + 32)))))[0];
    }
    #pragma unroll
    for (int cc5 = 0; cc5 < 4; ++cc5) {
      #pragma unroll
      for (int cc6 = 0; cc6 < 2; ++cc6) {
        (void)akg::wmma::load_matrix_sync(w_local[cc6], &(w_shared[((((((long long int)threadIdx.x) / (long long int)64) * (long long int)1152) + ((((long long int)(cc6 * 16)) / (long long int)16) * (long long int)576)) + ((long long int)(cc5 * 144)))]), 8);
      }
      #pragma unroll
      for (int cc61 = 0; cc61 < 4; ++cc61) {
        (void)akg::wmma::load_matrix_sync(a_local[cc61], &(w_shared[((((((((long long int)threadIdx.x) % (long long int)64) / (long long int)32) * (long long int)2304) + ((((long long int)(cc61 * 16)) / (long long int)16) * (long long int)576)) + ((long long int)(cc5 * 144))) + (long long int)2304)]), 8);
      }
      #pragma unroll
      for (int cc9 = 0; cc9 < 4; ++cc9) {
        #pragma unroll
        for (int cc10 = 0; cc10 < 2; ++cc10) {
          if ((cc2_outer == 0) && (cc5 == 0)) {
            (void)akg::wmma::fill_fragment(T_batch_matmul_a_w_local[((cc9 * 2) + cc10)], 0.000000e+00f);
          }
          (void)akg::wmma::mma_sync(T_batch_matmul_a_w_local[((cc9 * 2) + cc10)], a_local[cc9], w_local[cc10], T_batch_matmul_a_w_local[((cc9 * 2) + cc10)]);
        }
      }
    }
    __syncthreads();
    #pragma unroll
    for (int cc36 = 0; cc36 < 2; ++cc36) {
      ((__shared__ float4*)(w_shared + (((((((((long long int)threadIdx.x) / (long long int)4) + ((long long int)(cc36 * 32))) / (long long int)16) * (long long int)576) + ((((long long int)threadIdx.x) % (long long int)4) * (long long int)144)) + ((((((long long int)threadIdx.x) / (long long int)4) + ((long long int)(cc36 * 32))) % (long long int)16) * (long long int)8)) + ((long long int)0))))[0] = (( float4*)(( half*)(w_shared_transfer + ((long long int)cc36))))[0];
    }
    #pragma unroll
    for (int cc37 = 0; cc37 < 4; ++cc37) {
      ((__shared__ float4*)(w_shared + ((((((((((long long int)threadIdx.x) / (long long int)4) + ((long long int)(cc37 * 32))) / (long long int)16) * (long long int)576) + ((((long long int)threadIdx.x) % (long long int)4) * (long long int)144)) + ((((((long long int)threadIdx.x) / (long long int)4) + ((long long int)(cc37 * 32))) % (long long int)16) * (long long int)8)) + ((long long int)0)) + ((long long int)(1 * 2304)))))[0] = (( float4*)(( half*)(a_shared_transfer + ((long long int)cc37))))[0];
    }
    __syncthreads();
  }
  #pragma unroll
  for (int cc51 = 0; cc51 < 4; ++cc51) {
    #pragma unroll
    for (int cc62 = 0; cc62 < 2; ++cc62) {
      (void)akg::wmma::load_matrix_sync(w_local[cc62], &(w_shared[((((((long long int)threadIdx.x) / (long long int)64) * (long long int)1152) + ((((long long int)(cc62 * 16)) / (long long int)16) * (long long int)576)) + ((long long int)(cc51 * 144)))]), 8);
    }
    #pragma unroll
    for (int cc63 = 0; cc63 < 4; ++cc63) {
      (void)akg::wmma::load_matrix_sync(a_local[cc63], &(w_shared[((((((((long long int)threadIdx.x) % (long long int)64) / (long long int)32) * (long long int)2304) + ((((long long int)(cc63 * 16)) / (long long int)16) * (long long int)576)) + ((long long int)(cc51 * 144))) + (long long int)2304)]), 8);
    }
    #pragma unroll
    for (int cc91 = 0; cc91 < 4; ++cc91) {
      #pragma unroll
      for (int cc101 = 0; cc101 < 2; ++cc101) {
        (void)akg::wmma::mma_sync(T_batch_matmul_a_w_local[((cc91 * 2) + cc101)], a_local[cc91], w_local[cc101], T_batch_matmul_a_w_local[((cc91 * 2) + cc101)]);
        if (cc51 == 3) {
          T_add_T_batch_matmul_a_w_bias[((((((((long long int)blockIdx.y) * (long long int)16384) + (((((long long int)threadIdx.x) % (long long int)64) / (long long int)32) * (long long int)8192)) + (((long long int)(cc91 * 16)) * (long long int)128)) + (((long long int)blockIdx.x) * (long long int)64)) + ((((long long int)threadIdx.x) / (long long int)64) * (long long int)32)) + ((long long int)(cc101 * 16)))] = (T_batch_matmul_a_w_local[((cc91 * 512) + (cc101 * 16))] + bias[(((((long long int)blockIdx.x) * (long long int)64) + ((((long long int)threadIdx.x) / (long long int)64) * (long long int)32)) + ((long long int)(cc101 * 16)))]);
        }
      }
    }
  }
  __syncthreads();
  #pragma unroll
  for (int cc2 = 0; cc2 < 4; ++cc2) {
    #pragma unroll
    for (int cc38 = 0; cc38 < 2; ++cc38) {
      (void)akg::wmma::store_matrix_sync(&(w_shared[((((((((long long int)threadIdx.x) % (long long int)64) / (long long int)32) * (long long int)4608) + (((long long int)(cc2 * 16)) * (long long int)72)) + ((((long long int)threadIdx.x) / (long long int)64) * (long long int)32)) + ((long long int)(cc38 * 16)))]), T_batch_matmul_a_w_local[((cc2 * 2) + cc38)], 72, nvcuda::wmma::mem_row_major);
    }
  }
  __syncthreads();
  __syncthreads();
}
