/* Two float16 values in one word, on which a GPU adds, subtracts and multiplies at once. */
INLINE uint32_t pair_at(const uint16_t *two) { uint32_t pair; memcpy(&pair, two, 4); return pair; }

#ifdef __CUDACC__
INLINE uint32_t to_pair(float low, float high) {
  uint32_t pair;
  asm("{.reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}"
      : "=r"(pair) : "f"(low), "f"(high));
  return pair;
}
INLINE float from_pair(uint32_t pair, int is_high) {
  uint16_t low, high;
  asm("mov.b32 {%0, %1}, %2;" : "=h"(low), "=h"(high) : "r"(pair));
  return from_float16(is_high ? high : low);
}
#define ON_PAIRS(name, symbol) INLINE uint32_t name##_pair(uint32_t a, uint32_t b) { \
  uint32_t pair; asm(#name ".rn.f16x2 %0, %1, %2;" : "=r"(pair) : "r"(a), "r"(b)); return pair; }
#else
INLINE uint32_t to_pair(float low, float high) {
  return to_float16(low) | (uint32_t)to_float16(high) << 16;
}
INLINE float from_pair(uint32_t pair, int is_high) { return from_float16(pair >> 16 * is_high); }
#define ON_PAIRS(name, symbol) INLINE uint32_t name##_pair(uint32_t a, uint32_t b) { \
  return to_pair(from_pair(a, 0) symbol from_pair(b, 0), from_pair(a, 1) symbol from_pair(b, 1)); }
#endif
ON_PAIRS(add, +) ON_PAIRS(sub, -) ON_PAIRS(mul, *)
