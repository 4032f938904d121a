/* Each of `count` threads runs a launch with its own `id`. A host with threads of its own defines
   IN_PARALLEL. */
#ifndef IN_PARALLEL
#ifdef _OPENMP
int omp_get_thread_num(void), omp_get_num_threads(void);
#define IN_PARALLEL(launch) \
  _Pragma("omp parallel") launch(ARGUMENTS, omp_get_thread_num(), omp_get_num_threads())
#else
#define IN_PARALLEL(launch) launch(ARGUMENTS, 0, 1)
#endif
#endif
#define STAGE static __attribute__((noinline)) void
/* Where a thread's iterations start. Many are cut in runs of 16, so as not to split a cache line. */
#define SHARE(total, id, count) \
  ((id) == 0 ? 0 : (id) == (count) ? (total) : \
   (index_t)(total) * (id) / (count) & ((total) < 4096 ? -1 : -16))

/* Vector types may lie anywhere and alias anything; the plan says where they are aligned. */
#define VECTOR(element, name, bytes) \
  typedef element name __attribute__((vector_size(bytes), aligned(1), may_alias));
#define CONVERT __builtin_convertvector
#define EACH(i, n) for (int i = 0; i < (n); ++i)
#define PRAGMA(text) _Pragma(#text)
#define UNROLL(n) PRAGMA(GCC unroll n)
#ifdef __clang__
#define SHUFFLE(mask, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(mask, a, b, ...) __builtin_shuffle(a, b, (mask){__VA_ARGS__})
#endif
/* Two vectors as one of twice their length. */
#if defined(__clang__) || __GNUC__ >= 12
#define JOIN(type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define JOIN(type, a, b, ...) ({ type both; memcpy(&both, &a, sizeof a); \
  memcpy((char *)&both + sizeof a, &b, sizeof b); both; })
#endif
#define BLEND(type, bits, mask, a, b) (type)(((bits)(mask) & (bits)(a)) | (~(bits)(mask) & (bits)(b)))

VECTOR(float, f32x4, 16) VECTOR(float, f32x8, 32) VECTOR(double, f64x2, 16) VECTOR(double, f64x4, 32)
VECTOR(short, i16x8, 16) VECTOR(long long, i64x2, 16) VECTOR(long long, i64x4, 32)
VECTOR(float, f32x16, 64) VECTOR(double, f64x8, 64) VECTOR(short, i16x16, 32) VECTOR(long long, i64x8, 64)
typedef long long i64x1 __attribute__((aligned(1), may_alias));

#if defined(__x86_64__) && !defined(__clang__) && !defined(AKGFIX_PORTABLE)
#define X86_BUILTINS
#endif
/* Each helper takes a register whole. One that is stored in halves and then loaded stalls. */
#if defined(X86_BUILTINS) && defined(__AVX512F__)
#define X86_64_BYTES
#define EVERY_LANE (-1)
#define AS_SET 4 /* the rounding */
#endif

INLINE void decode_bfloat16(void *to, const void *from, int n) {
  EACH(i, n) ((float *)to)[i] = from_bfloat16(((const uint16_t *)from)[i]);
}
INLINE void encode_bfloat16(void *to, const void *from, int n) {
  EACH(i, n) ((uint16_t *)to)[i] = to_bfloat16(((const float *)from)[i]);
}
INLINE void decode_float16(void *to, const void *from, int n) {
#ifdef X86_64_BYTES
  EACH(i, n / 16) ((f32x16 *)to)[i] =
    __builtin_ia32_vcvtph2ps512_mask(((const i16x16 *)from)[i], (f32x16){0}, EVERY_LANE, AS_SET);
  if (n >= 16) return;
#endif
#if defined(X86_BUILTINS) && defined(__F16C__)
  EACH(i, n / 8) ((f32x8 *)to)[i] = __builtin_ia32_vcvtph2ps256(((const i16x8 *)from)[i]);
  if (n == 4) *(f32x4 *)to = __builtin_ia32_vcvtph2ps((i16x8)(i64x2){*(const i64x1 *)from});
  if (n >= 4) return;
#endif
  EACH(i, n) ((float *)to)[i] = from_float16(((const uint16_t *)from)[i]);
}
INLINE void encode_float16(void *to, const void *from, int n) {
#ifdef X86_64_BYTES
  EACH(i, n / 16) ((i16x16 *)to)[i] =
    __builtin_ia32_vcvtps2ph512_mask(((const f32x16 *)from)[i], 0, (i16x16){0}, EVERY_LANE);
  if (n >= 16) return;
#endif
#if defined(X86_BUILTINS) && defined(__F16C__)
  EACH(i, n / 8) ((i16x8 *)to)[i] = __builtin_ia32_vcvtps2ph256(((const f32x8 *)from)[i], 0);
  if (n == 4) *(i64x1 *)to = ((i64x2)__builtin_ia32_vcvtps2ph(*(const f32x4 *)from, 0))[0];
  if (n >= 4) return;
#endif
  EACH(i, n) ((uint16_t *)to)[i] = to_float16(((const float *)from)[i]);
}

/* A register at a time: compilers move a vector of twice their width through the stack. */
INLINE void add_widened(double *sums, const void *terms, int n) {
#ifdef X86_64_BYTES
  _Pragma("GCC unroll 16")
  EACH(i, n / 8) ((f64x8 *)sums)[i] +=
    __builtin_ia32_cvtps2pd512_mask(((const f32x8 *)terms)[i], (f64x8){0}, EVERY_LANE, AS_SET);
  if (n >= 8) return;
#endif
#if defined(X86_BUILTINS) && defined(__AVX__)
  _Pragma("GCC unroll 16")
  EACH(i, n / 4) ((f64x4 *)sums)[i] += __builtin_ia32_cvtps2pd256(((const f32x4 *)terms)[i]);
  if (n >= 4) return;
#endif
  EACH(i, n) sums[i] += ((const float *)terms)[i];
}

/* A result larger than the caches is written around them, which saves reading it first. */
#if defined(X86_BUILTINS) && defined(__AVX__)
INLINE void stream(void *to, const void *from, int bytes) {
#ifdef X86_64_BYTES
  if (bytes >= 64 && (uintptr_t)to % 64 == 0)
    EACH(i, bytes / 64) __builtin_ia32_movntdq512((void *)((i64x8 *)to + i), ((const i64x8 *)from)[i]);
  else
#endif
  if (bytes >= 32 && (uintptr_t)to % 32 == 0)
    EACH(i, bytes / 32) __builtin_ia32_movntdq256((void *)((i64x4 *)to + i), ((const i64x4 *)from)[i]);
  else if (bytes >= 16 && (uintptr_t)to % 16 == 0)
    EACH(i, bytes / 16) __builtin_ia32_movntdq((void *)((i64x2 *)to + i), ((const i64x2 *)from)[i]);
  else memcpy(to, from, bytes);
}
#define STREAM(type, to, value) stream(to, &(value), sizeof(type))
#define FENCE() __builtin_ia32_sfence()
#else
#define STREAM(type, to, value) (*(type *)(to) = (value))
#define FENCE()
#endif
