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

/* The commonest two are written out, since a call would spill every register. They come in steps,
   so that several vectors can take turns. Both keep NaN, infinity and subnormal results. The
   polynomials interpolate at Chebyshev's points. */
#if defined(X86_BUILTINS) && defined(__AVX2__) && defined(__FMA__)
VECTOR(int32_t, i32x8, 32)
typedef struct { f32x8 x, shifted, r, p; } Steps;
#define ALL(x) ((x) - (f32x8){0})
#define FMA __builtin_ia32_vfmaddps256

/* exp(x) = 2^n exp(r), where x = n log(2) + r. */
INLINE void expf_step(Steps *s, f32x8 x, int step) {
  const f32x8 n = s->shifted - 0x1.8p23f, r = s->r;
  /* 2^n may be no float, but its two halves are. */
  const i32x8 both = (i32x8)s->shifted - (0x4b400000 - 2 * 127), half = both >> 1;
  switch (step) {
    case 0: /* These two give their second operand if that is NaN. */
      s->x = __builtin_ia32_maxps256(ALL(-105.f), __builtin_ia32_minps256(ALL(89.f), x));
      s->shifted = FMA(s->x, ALL(1.44269502f), ALL(0x1.8p23f));
      break;
    case 1: s->r = FMA(n, ALL(1.90465432e-9f), FMA(n, ALL(-0.693147182f), s->x)); break;
    case 2: s->p = FMA(r, FMA(r, ALL(0.00139261817f), ALL(0.008363178f)), ALL(0.0416665561f)); break;
    case 3: s->p = FMA(r, FMA(r, s->p, ALL(0.166665763f)), ALL(0.5f)); break;
    case 4: s->p = FMA(r, FMA(r, s->p, ALL(1.f)), ALL(1.f)); break;
    case 5: s->p = s->p * (f32x8)(half << 23) * (f32x8)((both - half) << 23);
  }
}

/* 1 - 2 / (exp(2x) + 1), but a polynomial near zero, where that would cancel. */
INLINE void tanhf_step(Steps *s, f32x8 x, int step) {
  const f32x8 size = (f32x8)((i32x8)x & INT32_MAX), q = x * x, p = s->r;
  switch (step) {
    default: expf_step(s, size + size, step); break;
    case 5: /* 2^n is a float up to where the result is 1, and 2^128 gives infinity. */
      s->p = 2.f / FMA(s->p, (f32x8)(((i32x8)s->shifted + 127) << 23), ALL(1.f));
      break;
    case 6: s->r = FMA(q, FMA(q, ALL(-0.00609671418f), ALL(0.0209971797f)), ALL(-0.0538509078f)); break;
    case 7: s->r = FMA(q, FMA(q, p, ALL(0.133327693f)), ALL(-0.333333284f)); break;
    case 8:
      s->p = __builtin_ia32_blendvps256(1.f - s->p, FMA(size * q, p, size), (f32x8)(size < 0.625f));
      s->p = (f32x8)((i32x8)s->p | ((i32x8)x & INT32_MIN));
  }
}

#define BEGIN(r) Steps r##_steps[(sizeof r + 31) / 32] = {0}
#define STEP(f, step, r, a) \
  EACH(i, (int)(sizeof r / 32)) f##_step(r##_steps + i, ((const f32x8 *)&a)[i], step)
#define END(f, r, a) if (sizeof r < 32) { MATH1(f, 4, r, a); } \
  else EACH(i, (int)(sizeof r / 32)) ((f32x8 *)&r)[i] = r##_steps[i].p
#else
#define BEGIN(r)
#define STEP(f, step, r, a)
#define END(f, r, a) MATH1(f, 4, r, a)
#endif
