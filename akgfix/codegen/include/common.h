/* Single values, in C and CUDA. The including file defines INLINE, index_t, uindex_t and ALIGNED. */

#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define udiv(a, k) ((index_t)((uindex_t)(a) / (k)))
#define umod(a, k) ((index_t)((uindex_t)(a) % (k)))

/* Keeps the compiler from vectorizing a loop that carries a dependence. GCC 12 does so wrongly
   where the loop's body touches neighbouring elements. */
#ifdef __CUDACC__
#define IN_ORDER
#else
#define IN_ORDER __asm__ volatile("")
#endif

INLINE index_t floor_div(index_t a, index_t k) { return a / k - (a % k < 0); }
INLINE index_t floor_mod(index_t a, index_t k) { return a % k + (a % k < 0) * k; }
/* The extent of a broadcast. */
INLINE index_t greater(index_t a, index_t b) { return a == 1 ? b : b == 1 ? a : max(a, b); }
INLINE index_t below(index_t i, index_t extent) { return min(i, extent - 1); }
INLINE index_t clamp(int64_t i, int64_t extent) { return i < 0 ? 0 : i < extent ? i : extent - 1; }

/* Integer division never traps: dividing by zero gives zero, as in NumPy. */
INLINE int64_t int_div(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}
INLINE int64_t int_mod(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
INLINE int64_t int_floordiv(int64_t a, int64_t b) {
  return int_div(a, b) - (int_mod(a, b) != 0 && (a < 0) != (b < 0));
}
INLINE uint64_t uint_div(uint64_t a, uint64_t b) { return b ? a / b : 0; }
INLINE uint64_t uint_mod(uint64_t a, uint64_t b) { return b ? a % b : 0; }
INLINE uint64_t uint_pow(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
  return result;
}
INLINE int64_t int_pow(int64_t base, int64_t exponent) {
  if (exponent >= 0) return (int64_t)uint_pow(base, exponent);
  return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
}

/* MindSpore's Mod and FloorMod of floats. */
INLINE double rest(double a, double b) {
  const double quotient = a / b;
  return a - (quotient != quotient ? 0 : trunc(quotient)) * b;
}
INLINE double floor_rest(double a, double b) {
  double r = a - floor(a / b) * b;
  if (fabs(r) > 1e-9 && (r < 0) != (b < 0)) r += b;
  if (fabs(r) < fabs(b)) return r;
  r = fmod(a, b);
  return r != 0 && (r < 0) != (b < 0) ? r + b : r;
}

INLINE uint32_t bits_of(float x) { uint32_t u; memcpy(&u, &x, 4); return u; }
INLINE float float_of(uint32_t u) { float x; memcpy(&x, &u, 4); return x; }

#ifdef __CUDACC__
INLINE float pick(int test, float then, float otherwise) { return test ? then : otherwise; }
#else
/* A branch would be mispredicted, or keep the compiler from moving the value out of its loop. */
INLINE float pick(int test, float then, float otherwise) {
  return float_of(bits_of(otherwise) ^ ((bits_of(otherwise) ^ bits_of(then)) & -(uint32_t)test));
}
#endif

/* Of the two floats around x, the odd one. It rounds to fewer bits as x itself would. */
INLINE float odd_float(double x) {
  const float nearest = (float)x;
  if (nearest == x || x != x) return nearest;
  return float_of((bits_of(nearest) - (fabs((double)nearest) > fabs(x))) | 1);
}

INLINE float from_bfloat16(uint16_t h) { return float_of((uint32_t)h << 16); }
INLINE uint16_t to_bfloat16(float x) {
  const uint32_t u = bits_of(x);
  return x != x ? 0x7fc0 : (u + 0x7fff + (u >> 16 & 1)) >> 16;
}

#if defined(__CUDACC__)
INLINE float from_float16(uint16_t h) {
  float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h)); return x;
}
INLINE uint16_t to_float16(float x) {
  uint16_t h; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x)); return h;
}
#elif defined(__FLT16_MAX__) && !defined(AKGFIX_PORTABLE)
INLINE float from_float16(uint16_t h) { _Float16 x; memcpy(&x, &h, 2); return x; }
INLINE uint16_t to_float16(float x) { _Float16 y = x; uint16_t h; memcpy(&h, &y, 2); return h; }
#else
INLINE float from_float16(uint16_t h) {
  /* No float32 on the way is subnormal, as MindSpore's threads would take that for zero. */
  const uint32_t size = h & 0x7fff, moved = (size << 13) + (size >= 0x7c00 ? 0x70000000 : 0x38000000);
  const float x = pick(size < 0x400, float_of(moved + 0x800000) - 0x1p-14f, float_of(moved));
  return float_of(bits_of(x) | (uint32_t)(h & 0x8000) << 16);
}
INLINE uint16_t to_float16(float x) {
  const uint32_t u = bits_of(x) & 0x7fffffff, sign = bits_of(x) >> 16 & 0x8000;
  if (u >= 0x47800000) return sign | (x != x ? 0x7e00 : 0x7c00);
  /* Adding a half leaves exactly the bits of a subnormal, rounded by the hardware. */
  if (u < 0x38800000) return sign | (bits_of(float_of(u) + 0.5f) - bits_of(0.5f));
  return sign | (u - 0x38000000 + 0xfff + (u >> 13 & 1)) >> 13;
}
#endif

/* AT(buffer, offset, width) points at `width` elements to read, PUT at some to write, and SHARED at
   one to update atomically. A checked build tests every access. */
#ifdef AKGFIX_CHECK
#include <stdio.h>
#include <unistd.h>
static __attribute__((noinline, noreturn)) void fault(const char *buffer, int64_t at, int width) {
  fprintf(stderr, "fault %s %lld %d\n", buffer, (long long)at, width);
  _exit(70);
}
#ifndef WATCH
#define WATCH(buffer, at, width, way)
#endif
#define TOUCH(buffer, offset, width, way) ({ \
  const int64_t at = (offset); \
  if (at < 0 || at + width > buffer##_size || (ALIGNED && at % width)) fault(#buffer, at, width); \
  WATCH(buffer, at, width, way); \
  buffer + at; \
})
#else
#define TOUCH(buffer, offset, width, way) (buffer + (offset))
#endif
#define AT(buffer, offset, width) TOUCH(buffer, offset, width, READS)
#define PUT(buffer, offset, width) TOUCH(buffer, offset, width, WRITES)
#define SHARED(buffer, offset, width) TOUCH(buffer, offset, width, UPDATES)
