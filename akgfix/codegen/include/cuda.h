/* nvcc and NVRTC take the first branch. The emulator defines the same names for a C compiler. */
#ifdef __CUDACC__
#pragma nv_diag_suppress 177, 550 /* unused helpers, and totals whose every read is forwarded */
#define INLINE static __device__ __forceinline__
#define EXPORT extern "C"
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#define LAUNCH(kernel, blocks, ...) kernel<<<blocks, THREADS>>>(__VA_ARGS__)
#define EACH(i, n) _Pragma("unroll") for (int i = 0; i < (n); ++i)
#define PRAGMA(text) _Pragma(#text)
#define UNROLL(n) PRAGMA(unroll n)
#define SHARED_MEMORY(bytes) __shared__ __align__(16) char shared[bytes]

/* Counts this block in, and tells whether all of its group has now been counted. The count then
   returns to zero, for the next run. The fences let the last block see what the others wrote. */
INLINE int is_last(unsigned *arrivals, long long first, unsigned size) {
  __syncthreads();
  int found = size == 1;
  if (size > 1 && threadIdx.x == 0) {
    __threadfence();
    found = atomicInc(arrivals, size - 1) == size - 1;
    if (found) __threadfence();
  }
  return size == 1 || __syncthreads_or(found);
}
#endif

#ifdef __CUDACC_RTC__ /* which has no system headers */
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#else
#include <math.h>
#include <stdint.h>
#include <string.h>
#endif

/* One memory instruction of so many bytes. */
#define MOVES(bytes, word) \
  INLINE void load##bytes(void *to, const void *from) { \
    const word bits = *(const word *)from; memcpy(to, &bits, bytes); \
  } \
  INLINE void store##bytes(void *to, const void *from) { \
    word bits; memcpy(&bits, from, bytes); *(word *)to = bits; \
  }
MOVES(2, uint16_t) MOVES(4, uint32_t) MOVES(8, uint2) MOVES(16, uint4)

/* *cell = value, atomically, where `value` is in terms of `old`. It swaps the word around it. */
#define UPDATE(type, word, cell, value) do { \
  const uint64_t address = (uint64_t)(cell), inside = address % sizeof(word); \
  word *const whole = (word *)(address - inside), seen = *whole, before; \
  do { \
    const word bits = (before = seen) >> 8 * inside; \
    word changed = bits; \
    type old; memcpy(&old, &bits, sizeof old); \
    const type result = value; memcpy(&changed, &result, sizeof result); \
    seen = atomicCAS(whole, before, before ^ (bits ^ changed) << 8 * inside); \
  } while (seen != before); \
} while (0)
