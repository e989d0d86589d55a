// The toolkit's 16-bit headers give a host compiler the types, conversions and basic arithmetic. This adds the
// functions that they keep for device code.
#pragma once

#define KILN_NARROW_FUNCTION(One, Two, name, value) \
  inline One h##name(One a) {                       \
    const double x = float(a);                      \
    return One(value);                              \
  }                                                 \
  inline Two h2##name(Two a) { return {h##name(a.x), h##name(a.y)}; }

#define KILN_NARROW_FMA(One, Two, suffix, value)                                \
  inline One __hfma##suffix(One a, One b, One c) {                              \
    const double x = fma(double(float(a)), double(float(b)), double(float(c))); \
    return One(value);                                                          \
  }                                                                             \
  inline Two __hfma2##suffix(Two a, Two b, Two c) {                             \
    return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)};      \
  }

#define KILN_NARROW_ROUNDING(One, word, tag)                                            \
  inline int __##word##2int_##tag(One a) { return __float2int_##tag(float(a)); }        \
  inline unsigned __##word##2uint_##tag(One a) { return __float2uint_##tag(float(a)); } \
  inline long long __##word##2ll_##tag(One a) { return __float2ll_##tag(float(a)); }

#define KILN_NARROW(One, Two, word)                        \
  KILN_NARROW_FUNCTION(One, Two, sqrt, sqrt(x))            \
  KILN_NARROW_FUNCTION(One, Two, rsqrt, rsqrt(x))          \
  KILN_NARROW_FUNCTION(One, Two, rcp, 1 / x)               \
  KILN_NARROW_FUNCTION(One, Two, exp, exp(x))              \
  KILN_NARROW_FUNCTION(One, Two, exp2, exp2(x))            \
  KILN_NARROW_FUNCTION(One, Two, exp10, exp10(x))          \
  KILN_NARROW_FUNCTION(One, Two, log, log(x))              \
  KILN_NARROW_FUNCTION(One, Two, log2, log2(x))            \
  KILN_NARROW_FUNCTION(One, Two, log10, log10(x))          \
  KILN_NARROW_FUNCTION(One, Two, sin, sin(x))              \
  KILN_NARROW_FUNCTION(One, Two, cos, cos(x))              \
  KILN_NARROW_FUNCTION(One, Two, tanh, tanh(x))            \
  KILN_NARROW_FUNCTION(One, Two, ceil, ceil(x))            \
  KILN_NARROW_FUNCTION(One, Two, floor, floor(x))          \
  KILN_NARROW_FUNCTION(One, Two, rint, rint(x))            \
  KILN_NARROW_FUNCTION(One, Two, trunc, trunc(x))          \
  KILN_NARROW_FMA(One, Two, , x)                           \
  KILN_NARROW_FMA(One, Two, _sat, fmin(fmax(x, 0.0), 1.0)) \
  KILN_NARROW_FMA(One, Two, _relu, x < 0 ? 0.0 : x)        \
  KILN_NARROW_ROUNDING(One, word, rn)                      \
  KILN_NARROW_ROUNDING(One, word, ru)                      \
  KILN_NARROW_ROUNDING(One, word, rd)
