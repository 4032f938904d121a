/* Vector math from glibc's libmvec (-DAKGFIX_LIBMVEC -lmvec), and otherwise lane by lane. */
#if defined(AKGFIX_LIBMVEC) && defined(__AVX2__)
#define NARROW_4 f32x4
#define NARROW_8 f64x2
#define WIDE_4 f32x8
#define WIDE_8 f64x4
#define NARROW_NAME_4(arguments, f) _ZGVbN4##arguments##_##f
#define NARROW_NAME_8(arguments, f) _ZGVbN2##arguments##_##f
#define WIDE_NAME_4(arguments, f) _ZGVdN8##arguments##_##f
#define WIDE_NAME_8(arguments, f) _ZGVdN4##arguments##_##f
#define APPLY1(type, f, r, a) { extern __attribute__((const)) type f(type); \
  EACH(i, (int)(sizeof r / sizeof(type))) ((type *)&r)[i] = f(((const type *)&a)[i]); }
#define APPLY2(type, f, r, a, b) { extern __attribute__((const)) type f(type, type); \
  EACH(i, (int)(sizeof r / sizeof(type))) ((type *)&r)[i] = f(((const type *)&a)[i], ((const type *)&b)[i]); }
#define MATH1(f, size, r, a) if (sizeof r >= 32) APPLY1(WIDE_##size, WIDE_NAME_##size(v, f), r, a) \
  else APPLY1(NARROW_##size, NARROW_NAME_##size(v, f), r, a)
#define MATH2(f, size, r, a, b) if (sizeof r >= 32) APPLY2(WIDE_##size, WIDE_NAME_##size(vv, f), r, a, b) \
  else APPLY2(NARROW_##size, NARROW_NAME_##size(vv, f), r, a, b)
#else
#define MATH1(f, size, r, a) EACH(i, (int)(sizeof r / size)) r[i] = f(a[i])
#define MATH2(f, size, r, a, b) EACH(i, (int)(sizeof r / size)) r[i] = f(a[i], b[i])
#endif

/* The commonest two are written out, since a call would spill every register. Both keep NaN,
   infinity and subnormal results. The polynomials interpolate at Chebyshev's points. */
#if defined(X86_BUILTINS) && defined(__AVX2__) && defined(__FMA__)
VECTOR(int32_t, i32x8, 32)
#define ALL(x) ((x) - (f32x8){0})
#define FMA __builtin_ia32_vfmaddps256

/* exp(x) = 2^n exp(r), where x = n log(2) + r. */
INLINE f32x8 own_expf(f32x8 x) {
  /* These two give their second operand if that is NaN. */
  x = __builtin_ia32_maxps256(ALL(-105.f), __builtin_ia32_minps256(ALL(89.f), x));
  const f32x8 shifted = FMA(x, ALL(1.44269502f), ALL(0x1.8p23f)), n = shifted - 0x1.8p23f;
  const f32x8 r = FMA(n, ALL(1.90465432e-9f), FMA(n, ALL(-0.693147182f), x));
  f32x8 p = FMA(r, ALL(0.00139261817f), ALL(0.008363178f));
  p = FMA(r, FMA(r, FMA(r, p, ALL(0.0416665561f)), ALL(0.166665763f)), ALL(0.5f));
  p = FMA(r, FMA(r, p, ALL(1.f)), ALL(1.f));
  /* 2^n may be no float, but its two halves are. */
  const i32x8 both = (i32x8)shifted - (0x4b400000 - 2 * 127), half = both >> 1;
  return p * (f32x8)(half << 23) * (f32x8)((both - half) << 23);
}

/* 1 - 2 / (exp(2x) + 1), but a polynomial near zero, where that would cancel. */
INLINE f32x8 own_tanhf(f32x8 x) {
  const f32x8 size = (f32x8)((i32x8)x & INT32_MAX), s = x * x;
  f32x8 p = FMA(s, FMA(s, ALL(-0.00609671418f), ALL(0.0209971797f)), ALL(-0.0538509078f));
  p = FMA(s, FMA(s, p, ALL(0.133327693f)), ALL(-0.333333284f));
  const f32x8 near = FMA(size * s, p, size), far = 1.f - 2.f / (own_expf(size + size) + 1.f);
  return (f32x8)(BLEND(i32x8, i32x8, size < 0.625f, near, far) | ((i32x8)x & INT32_MIN));
}

#define OWN_MATH(f, size, r, a) if (sizeof r >= 32) \
  EACH(i, (int)(sizeof r / 32)) ((f32x8 *)&r)[i] = own_##f(((const f32x8 *)&a)[i]); \
  else MATH1(f, size, r, a)
#else
#define OWN_MATH MATH1
#endif
