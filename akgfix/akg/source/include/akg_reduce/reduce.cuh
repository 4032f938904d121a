/* A stand-in for AKG's reduction library, with the same meaning. It is plain, and not fast. */
#pragma once
#include <cuda_fp16.h>
#include <string.h>

namespace akg_reduce {
enum { ALL_REDUCE, REDUCE2D_X, REDUCE2D_Y };

#define OPERATION(name, result) \
  struct name { \
    template <typename T> __device__ T operator()(T a, T b) const { return result; } \
  };
OPERATION(SumOp, a + b)
OPERATION(ProdOp, a * b)
OPERATION(MaxOp, b > a ? b : a)
OPERATION(MinOp, b > a ? a : b)
OPERATION(AndOp, a && b)
OPERATION(OrOp, a || b)
#undef OPERATION

template <typename T> __device__ void AkgKahanAccumulation(T *y, T *t, T *lost, T *total, T term) {
  *y = term - *lost;
  *t = *total + *y;
  *lost = *t - *total - *y;
  *total = *t;
}

/* The first thread of each group combines the group's values in pairs. */
template <typename T, typename Op, int X, int Y, int KIND>
__device__ void AkgReduce(Op op, T *out, T *scratch, T value, int pitch = X) {
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  const bool columns = KIND == REDUCE2D_Y;
  const int member = columns ? thread / X : KIND == REDUCE2D_X ? thread % X : thread;
  const int stride = columns ? pitch : 1;
  T *const own = scratch + (columns ? member * pitch + thread % X : thread);
  *own = value;
  __syncthreads();
  for (int left = columns ? Y : X; member == 0 && left > 1; left -= left / 2) {
    for (int n = 0; n < left / 2; ++n) {
      own[n * stride] = op(own[n * stride], own[(left - 1 - n) * stride]);
    }
  }
  __syncthreads();
  if (member == 0) *out = op(*out, *own);
}

template <int SIZE> struct Word { typedef unsigned type; };
template <> struct Word<2> { typedef unsigned short type; };
template <> struct Word<8> { typedef unsigned long long type; };

template <typename T, typename Op> __device__ void AkgAtomicReturn(T value, T *out, Op op) {
  typedef typename Word<sizeof(T)>::type Bits;
  static_assert(sizeof(Bits) == sizeof(T), "there is no atomic on a byte");
  Bits seen = *(Bits *)out, old, updated;
  do {
    T total;
    memcpy(&total, &(old = seen), sizeof total);
    total = op(total, value);
    memcpy(&updated, &total, sizeof total);
  } while ((seen = atomicCAS((Bits *)out, old, updated)) != old);
}
}  // namespace akg_reduce
