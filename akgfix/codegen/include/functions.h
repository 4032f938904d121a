/* Vector math from glibc's libmvec (-DAKGFIX_LIBMVEC -lmvec), and otherwise lane by lane. */
#if defined(AKGFIX_LIBMVEC) && defined(__AVX2__)
#define APPLY1(type, f, r, a, b) { extern __attribute__((const)) type f(type); \
  EACH(i, (int)(sizeof r / sizeof(type))) ((type *)&r)[i] = f(((const type *)&a)[i]); }
#define APPLY2(type, f, r, a, b) { extern __attribute__((const)) type f(type, type); \
  EACH(i, (int)(sizeof r / sizeof(type))) ((type *)&r)[i] = f(((const type *)&a)[i], ((const type *)&b)[i]); }
#ifdef __AVX512F__
#define IF_64_BYTES(r, work) if (sizeof r >= 64) work else
#else
#define IF_64_BYTES(r, work)
#endif
#define MATH_4(APPLY, f, r, a, b) IF_64_BYTES(r, APPLY(f32x16, _ZGVeN16##f, r, a, b)) \
  if (sizeof r >= 32) APPLY(f32x8, _ZGVdN8##f, r, a, b) else APPLY(f32x4, _ZGVbN4##f, r, a, b)
#define MATH_8(APPLY, f, r, a, b) IF_64_BYTES(r, APPLY(f64x8, _ZGVeN8##f, r, a, b)) \
  if (sizeof r >= 32) APPLY(f64x4, _ZGVdN4##f, r, a, b) else APPLY(f64x2, _ZGVbN2##f, r, a, b)
#define MATH1(f, size, r, a) MATH_##size(APPLY1, v_##f, r, a, a)
#define MATH2(f, size, r, a, b) MATH_##size(APPLY2, vv_##f, r, a, b)
#else
#define MATH1(f, size, r, a) EACH(i, (int)(sizeof r / size)) r[i] = f(a[i])
#define MATH2(f, size, r, a, b) EACH(i, (int)(sizeof r / size)) r[i] = f(a[i], b[i])
#endif

/* The commonest two are written out, since a call would spill every register. They come in steps,
   so that several vectors can take turns. Both keep NaN, infinity and subnormal results. The
   polynomials interpolate at Chebyshev's points. */
#if defined(X86_BUILTINS) && defined(__AVX2__) && defined(__FMA__)
#define ALL(value) ((value) - (__typeof__(x)){0})

/* For a register of F, whose bits are an I. MAX and MIN give their second operand if that is NaN. */
#define STEPS_FOR(F, I, FMA, MAX, MIN) \
typedef struct { F x, shifted, r, p; } Steps_##F; \
/* exp(x) = 2^n exp(r), where x = n log(2) + r. */ \
INLINE void expf_##F(Steps_##F *s, F x, int step) { \
  const F n = s->shifted - 0x1.8p23f, r = s->r; \
  /* 2^n may be no float, but its two halves are. */ \
  const I both = (I)s->shifted - (0x4b400000 - 2 * 127), half = both >> 1; \
  switch (step) { \
    case 0: \
      s->x = MAX(ALL(-105.f), MIN(ALL(89.f), x)); \
      s->shifted = FMA(s->x, ALL(1.44269502f), ALL(0x1.8p23f)); \
      break; \
    case 1: s->r = FMA(n, ALL(1.90465432e-9f), FMA(n, ALL(-0.693147182f), s->x)); break; \
    case 2: s->p = FMA(r, FMA(r, ALL(0.00139261817f), ALL(0.008363178f)), ALL(0.0416665561f)); break; \
    case 3: s->p = FMA(r, FMA(r, s->p, ALL(0.166665763f)), ALL(0.5f)); break; \
    case 4: s->p = FMA(r, FMA(r, s->p, ALL(1.f)), ALL(1.f)); break; \
    case 5: s->p = s->p * (F)(half << 23) * (F)((both - half) << 23); \
  } \
} \
/* 1 - 2 / (exp(2x) + 1), but a polynomial near zero, where that would cancel. */ \
INLINE void tanhf_##F(Steps_##F *s, F x, int step) { \
  const F size = (F)((I)x & INT32_MAX), q = x * x, p = s->r; \
  switch (step) { \
    default: expf_##F(s, size + size, step); break; \
    case 5: /* 2^n is a float up to where the result is 1, and 2^128 gives infinity. */ \
      s->p = 2.f / FMA(s->p, (F)(((I)s->shifted + 127) << 23), ALL(1.f)); \
      break; \
    case 6: s->r = FMA(q, FMA(q, ALL(-0.00609671418f), ALL(0.0209971797f)), ALL(-0.0538509078f)); break; \
    case 7: s->r = FMA(q, FMA(q, p, ALL(0.133327693f)), ALL(-0.333333284f)); break; \
    case 8: \
      s->p = BLEND(F, I, size < 0.625f, FMA(size * q, p, size), 1.f - s->p); \
      s->p = (F)((I)s->p | ((I)x & INT32_MIN)); \
  } \
}
#define STEP_IN(F, f, step, r, a) \
  EACH(i, (int)(sizeof r / sizeof(F))) f##_##F(r##_##F + i, ((const F *)&a)[i], step)
#define END_IN(F, r) EACH(i, (int)(sizeof r / sizeof(F))) ((F *)&r)[i] = r##_##F[i].p

VECTOR(int32_t, i32x8, 32)
STEPS_FOR(f32x8, i32x8, __builtin_ia32_vfmaddps256, __builtin_ia32_maxps256, __builtin_ia32_minps256)
#ifdef __AVX512F__
#define FMA512(a, b, c) __builtin_ia32_vfmaddps512_mask(a, b, c, EVERY_LANE, AS_SET)
#define MAX512(a, b) __builtin_ia32_maxps512_mask(a, b, b, EVERY_LANE, AS_SET)
#define MIN512(a, b) __builtin_ia32_minps512_mask(a, b, b, EVERY_LANE, AS_SET)
VECTOR(int32_t, i32x16, 64)
STEPS_FOR(f32x16, i32x16, FMA512, MAX512, MIN512)
#define BEGIN(r) Steps_f32x8 r##_f32x8[1] = {0}; Steps_f32x16 r##_f32x16[(sizeof r + 63) / 64] = {0}
#define STEP(f, step, r, a) \
  if (sizeof r >= 64) STEP_IN(f32x16, f, step, r, a); else STEP_IN(f32x8, f, step, r, a)
#define END(f, r, a) if (sizeof r >= 64) END_IN(f32x16, r); \
  else if (sizeof r >= 32) END_IN(f32x8, r); else { MATH1(f, 4, r, a); }
#else
#define BEGIN(r) Steps_f32x8 r##_f32x8[(sizeof r + 31) / 32] = {0}
#define STEP(f, step, r, a) STEP_IN(f32x8, f, step, r, a)
#define END(f, r, a) if (sizeof r >= 32) END_IN(f32x8, r); else { MATH1(f, 4, r, a); }
#endif
#else
#define BEGIN(r)
#define STEP(f, step, r, a)
#define END(f, r, a) MATH1(f, 4, r, a)
#endif
