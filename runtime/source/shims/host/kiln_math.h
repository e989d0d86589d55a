// The maths functions and floating-point intrinsics that CUDA has and libm lacks. The fast, approximate ones are
// exact here.
#pragma once

#include <fenv.h>

namespace kiln_host {

/// Computes in another rounding mode. The volatile copies keep the arithmetic between the two changes of mode.
template <class Result, class Compute, class... Args>
KILN_UNCHECKED inline Result rounded(int mode, Compute compute, Args... args) {
  if (mode == FE_TONEAREST) return compute(args...);
  fesetround(mode);
  const volatile Result result = [&](volatile Args... held) { return compute(Args(held)...); }(args...);
  fesetround(FE_TONEAREST);
  return result;
}

/// Saturates, as a GPU does.
template <class To, class From>
inline To to_integer(From whole) {
  constexpr To top = To(1) << (8 * sizeof(To) - 1);
  constexpr To lowest = std::is_signed_v<To> ? top : 0;
  if (isnan(whole)) return sizeof(To) == 4 && sizeof(From) == 4 ? 0 : top;
  return whole <= From(lowest) ? lowest : whole >= From(To(~lowest)) ? To(~lowest) : To(whole);
}

inline double sin_pi(double x) {
  const double turn = remainder(x, 2.0);
  return sin(M_PI * (fabs(turn) > 0.5 ? copysign(1.0, turn) - turn : turn));
}

inline double scaled_erfc(double x) {
  if (x < 100) return double(expl((long double)x * x) * erfcl(x));
  const double r = 0.5 / (x * x);
  return (1 - r * (1 - 3 * r * (1 - 5 * r))) / (x * sqrt(M_PI));
}

/// Newton's method on log(erfc(x)), which is concave, from a start that is never below the root.
inline double inverse_erfc(double y) {
  if (y > 1) return -inverse_erfc(2 - y);
  if (!(y > 0)) return y == 0 ? HUGE_VAL : NAN;
  double x = sqrt(-log(y));
  for (int step = 0; step < 10; ++step) x += double(logl(erfcl(x) / y)) * scaled_erfc(x) / M_2_SQRTPI;
  return x;
}

inline double inverse_erf(double y) {
  if (!(fabs(y) < 0.5)) return copysign(inverse_erfc(1 - fabs(y)), y);
  double x = y;
  for (int step = 0; step < 8; ++step) x -= (erf(x) - y) * exp(x * x) / M_2_SQRTPI;
  return x;
}

}  // namespace kiln_host

// C linkage and noexcept, because glibc may have declared the same name.
#define KILN_C extern "C" inline

#define KILN_UNARY(name, value)                                      \
  KILN_C double name(double x) noexcept { return value; }            \
  KILN_C float name##f(float x) noexcept { return name(double(x)); } \
  inline float name(float x) { return name##f(x); }
KILN_UNARY(rsqrt, 1 / sqrt(x))
KILN_UNARY(rcbrt, 1 / cbrt(x))
KILN_UNARY(sinpi, kiln_host::sin_pi(x))
KILN_UNARY(cospi, kiln_host::sin_pi(0.5 - fabs(remainder(x, 2.0))))
KILN_UNARY(erfcx, kiln_host::scaled_erfc(x))
KILN_UNARY(erfinv, kiln_host::inverse_erf(x))
KILN_UNARY(erfcinv, kiln_host::inverse_erfc(x))
KILN_UNARY(normcdf, erfc(-x* M_SQRT1_2) / 2)
KILN_UNARY(normcdfinv, -M_SQRT2* kiln_host::inverse_erfc(2 * x))

#define KILN_NORMS(T, suffix)                                                                                        \
  inline T rhypot##suffix(T a, T b) { return 1 / hypot(a, b); }                                                      \
  inline T norm3d##suffix(T a, T b, T c) { return hypot(hypot(a, b), c); }                                           \
  inline T norm4d##suffix(T a, T b, T c, T d) { return hypot(hypot(a, b), hypot(c, d)); }                            \
  inline T rnorm3d##suffix(T a, T b, T c) { return 1 / norm3d##suffix(a, b, c); }                                    \
  inline T rnorm4d##suffix(T a, T b, T c, T d) { return 1 / norm4d##suffix(a, b, c, d); }                            \
  inline T norm##suffix(int count, const T* x) { return count > 0 ? hypot(*x, norm##suffix(count - 1, x + 1)) : 0; } \
  inline T rnorm##suffix(int count, const T* x) { return 1 / norm##suffix(count, x); }                               \
  inline void sincospi##suffix(T x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); }
KILN_NORMS(float, f)
KILN_NORMS(double, )

inline float exp10(float x) { return exp10f(x); }
inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
inline void sincospi(float x, float* sine, float* cosine) { sincospif(x, sine, cosine); }

#define KILN_FAST(name) \
  KILN_C float __##name(float x) noexcept { return name(x); }
KILN_FAST(expf)
KILN_FAST(exp10f)
KILN_FAST(logf)
KILN_FAST(log2f)
KILN_FAST(log10f)
KILN_FAST(sinf)
KILN_FAST(cosf)
KILN_FAST(tanf)
KILN_FAST(tanhf)
KILN_C float __powf(float x, float y) noexcept { return exp2f(y * log2f(x)); }
KILN_C void __sincosf(float x, float* sine, float* cosine) noexcept { *sine = sinf(x), *cosine = cosf(x); }
inline float __fdividef(float x, float y) { return x / y; }
inline float fdividef(float x, float y) { return x / y; }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

#define KILN_ROUNDED_ARITHMETIC(T, prefix, fused, tag, mode)                                 \
  inline T prefix##add_##tag(T a, T b) {                                                     \
    return kiln_host::rounded<T>(mode, [](T x, T y) { return x + y; }, a, b);                \
  }                                                                                          \
  inline T prefix##sub_##tag(T a, T b) {                                                     \
    return kiln_host::rounded<T>(mode, [](T x, T y) { return x - y; }, a, b);                \
  }                                                                                          \
  inline T prefix##mul_##tag(T a, T b) {                                                     \
    return kiln_host::rounded<T>(mode, [](T x, T y) { return x * y; }, a, b);                \
  }                                                                                          \
  inline T prefix##div_##tag(T a, T b) {                                                     \
    return kiln_host::rounded<T>(mode, [](T x, T y) { return x / y; }, a, b);                \
  }                                                                                          \
  inline T prefix##rcp_##tag(T a) { return prefix##div_##tag(1, a); }                        \
  inline T prefix##sqrt_##tag(T a) {                                                         \
    return kiln_host::rounded<T>(mode, [](T x) { return sqrt(x); }, a);                      \
  }                                                                                          \
  inline T fused##_##tag(T a, T b, T c) {                                                    \
    return kiln_host::rounded<T>(mode, [](T x, T y, T z) { return fma(x, y, z); }, a, b, c); \
  }

#define KILN_TO_FLOATING(name, To, From, tag, mode)                       \
  inline To name##_##tag(From a) {                                        \
    return kiln_host::rounded<To>(mode, [](From x) { return To(x); }, a); \
  }

#define KILN_TO_INTEGERS(From, tag, whole)                                                            \
  inline int __##From##2int_##tag(From x) { return kiln_host::to_integer<int>(whole(x)); }            \
  inline unsigned __##From##2uint_##tag(From x) { return kiln_host::to_integer<unsigned>(whole(x)); } \
  inline long long __##From##2ll_##tag(From x) { return kiln_host::to_integer<long long>(whole(x)); } \
  inline unsigned long long __##From##2ull_##tag(From x) { return kiln_host::to_integer<unsigned long long>(whole(x)); }

#define KILN_ROUNDING(tag, mode, whole)                                 \
  KILN_ROUNDED_ARITHMETIC(float, __f, __fmaf, tag, mode)                \
  KILN_ROUNDED_ARITHMETIC(double, __d, __fma, tag, mode)                \
  KILN_TO_FLOATING(__double2float, float, double, tag, mode)            \
  KILN_TO_FLOATING(__int2float, float, int, tag, mode)                  \
  KILN_TO_FLOATING(__uint2float, float, unsigned, tag, mode)            \
  KILN_TO_FLOATING(__ll2float, float, long long, tag, mode)             \
  KILN_TO_FLOATING(__ull2float, float, unsigned long long, tag, mode)   \
  KILN_TO_FLOATING(__ll2double, double, long long, tag, mode)           \
  KILN_TO_FLOATING(__ull2double, double, unsigned long long, tag, mode) \
  KILN_TO_INTEGERS(float, tag, whole)                                   \
  KILN_TO_INTEGERS(double, tag, whole)
KILN_ROUNDING(rn, FE_TONEAREST, rint)
KILN_ROUNDING(rz, FE_TOWARDZERO, trunc)
KILN_ROUNDING(ru, FE_UPWARD, ceil)
KILN_ROUNDING(rd, FE_DOWNWARD, floor)

inline double __int2double_rn(int x) { return x; }
inline double __uint2double_rn(unsigned x) { return x; }

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
inline int __double2loint(double x) { return int(__double_as_longlong(x)); }
inline double __hiloint2double(int high, int low) { return __longlong_as_double(kiln_host::joined(low, high)); }
