#include "akg_reduce/reduce.cuh"
#include <cuda_fp16.h>
extern "C" __global__ void k_sum_of_itself_kernel0( void* __restrict__ x,  float* __restrict__ g,  float* __restrict__ m,  float* __restrict__ v,  float* __restrict__ p,  void* __restrict__ fake_0,  void* __restrict__ fake_1,  void* __restrict__ fake_01) {
  __shared__ float x_red_shared[1];
   float kahan_c1[1];
   float acc_1[1];
   float kahan_y1[1];
   float kahan_t1[1];
  __shared__ float red_buf1[1];
  x_red_shared[0] = 0.000000e+00f;
  kahan_c1[0] = 0.000000e+00f;
  acc_1[0] = 0.000000e+00f;
  for (int cc1 = 0; cc1 < 640; ++cc1) {
    (void)akg_reduce::AkgKahanAccumulation<float>(&(kahan_y1[0]), &(kahan_t1[0]), &(kahan_c1[0]), &(acc_1[0]), x_red_shared[0]);
  }
  (void)akg_reduce::AkgReduce<float,akg_reduce::SumOp, 1, 1, akg_reduce::ALL_REDUCE>(akg_reduce::SumOp(), &(x_red_shared[0]), red_buf1, acc_1[0], 1);
  for (int cc11 = 639; cc11 < 1279; ++cc11) {
    v[(cc11 - 639)] = ((v[(cc11 - 639)] * 5.000000e-01f) + ((g[(cc11 - 639)] / max(x_red_shared[0], 1.000000e+00f)) * (g[(cc11 - 639)] / max(x_red_shared[0], 1.000000e+00f))));
    m[(cc11 - 639)] = ((m[(cc11 - 639)] * 5.000000e-01f) + (g[(cc11 - 639)] / max(x_red_shared[0], 1.000000e+00f)));
  }
  for (int cc12 = 0; cc12 < 640; ++cc12) {
    p[cc12] = (p[cc12] - (((m[cc12] * 5.000000e-01f) + (g[cc12] / max(x_red_shared[0], 1.000000e+00f))) / sqrtf(((v[cc12] * 5.000000e-01f) + ((g[cc12] / max(x_red_shared[0], 1.000000e+00f)) * (g[cc12] / max(x_red_shared[0], 1.000000e+00f)))))));
  }
}
