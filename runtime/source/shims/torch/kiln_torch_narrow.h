// at::Half and its like, which unlike CUDA's types mix with other numbers. Each is defined only if the toolkit's header
// for it has been included, since those are slow to parse.
#pragma once

namespace c10::detail {

/// The type of `narrow + other`: the other if it is a built-in float, and else the narrow one.
template <class Narrow, class Other>
struct Mixed {};

#define KILN_MIXES(Other, Result)                       \
  template <class Narrow>                               \
  struct Mixed<Narrow, Other> {                         \
    using type = Result;                                \
    using wide = decltype(static_cast<Other>(0) + 0.f); \
    using truth = bool;                                 \
  };
KILN_MIXES(float, float)
KILN_MIXES(double, double)
KILN_MIXES(int, Narrow)
KILN_MIXES(unsigned, Narrow)
KILN_MIXES(long, Narrow)
KILN_MIXES(long long, Narrow)
KILN_MIXES(unsigned long, Narrow)
#undef KILN_MIXES

}  // namespace c10::detail

#define KILN_MIXED_OPERATOR(Type, op, result)                                                               \
  template <class Other, class Mix = c10::detail::Mixed<Type, Other>>                                       \
  C10_HOST_DEVICE typename Mix::result operator op(const Type& a, Other b) {                                \
    return typename Mix::result(typename Mix::wide(float(a)) op typename Mix::wide(typename Mix::type(b))); \
  }                                                                                                         \
  template <class Other, class Mix = c10::detail::Mixed<Type, Other>>                                       \
  C10_HOST_DEVICE typename Mix::result operator op(Other a, const Type& b) {                                \
    return typename Mix::result(typename Mix::wide(typename Mix::type(a)) op typename Mix::wide(float(b))); \
  }

#define KILN_MIXED_OPERATORS(Type)     \
  KILN_MIXED_OPERATOR(Type, +, type)   \
  KILN_MIXED_OPERATOR(Type, -, type)   \
  KILN_MIXED_OPERATOR(Type, *, type)   \
  KILN_MIXED_OPERATOR(Type, /, type)   \
  KILN_MIXED_OPERATOR(Type, <, truth)  \
  KILN_MIXED_OPERATOR(Type, >, truth)  \
  KILN_MIXED_OPERATOR(Type, <=, truth) \
  KILN_MIXED_OPERATOR(Type, >=, truth) \
  KILN_MIXED_OPERATOR(Type, ==, truth) \
  KILN_MIXED_OPERATOR(Type, !=, truth)

#define KILN_ARITHMETIC(Type, op)                                                                        \
  C10_HOST_DEVICE inline Type operator op(const Type& a, const Type& b) { return float(a) op float(b); } \
  C10_HOST_DEVICE inline Type& operator op##=(Type & a, const Type & b) { return a = a op b; }

#define KILN_COMPARISON(Type, op) \
  C10_HOST_DEVICE inline bool operator op(const Type& a, const Type& b) { return float(a) op float(b); }

#define KILN_LIMIT(Type, name, bits) \
  C10_HOST_DEVICE static constexpr c10::Type name() { return {bits, c10::Type::from_bits()}; }

// `largest`, `smallest`, `step`, `infinite` and `nan` are bit patterns.
#define KILN_NARROW_TYPE(Type, Native, Bits, precision, largest, smallest, step, infinite, nan) \
  namespace c10 {                                                                               \
  struct Type {                                                                                 \
    struct from_bits_t {};                                                                      \
    C10_HOST_DEVICE static constexpr from_bits_t from_bits() { return {}; }                     \
    Bits x;                                                                                     \
    Type() = default;                                                                           \
    C10_HOST_DEVICE constexpr Type(Bits bits, from_bits_t) : x(bits) {}                         \
    C10_HOST_DEVICE Type(const Native& value) { memcpy(&x, &value, sizeof x); }                 \
    C10_HOST_DEVICE Type(float value) : Type(Native(value)) {}                                  \
    C10_HOST_DEVICE operator Native() const {                                                   \
      Native value;                                                                             \
      memcpy(&value, &x, sizeof x);                                                             \
      return value;                                                                             \
    }                                                                                           \
    C10_HOST_DEVICE operator float() const { return float(operator Native()); }                 \
  };                                                                                            \
  C10_HOST_DEVICE inline Type operator-(const Type& a) { return -float(a); }                    \
  KILN_ARITHMETIC(Type, +)                                                                      \
  KILN_ARITHMETIC(Type, -)                                                                      \
  KILN_ARITHMETIC(Type, *)                                                                      \
  KILN_ARITHMETIC(Type, /)                                                                      \
  KILN_COMPARISON(Type, <)                                                                      \
  KILN_COMPARISON(Type, >)                                                                      \
  KILN_COMPARISON(Type, <=)                                                                     \
  KILN_COMPARISON(Type, >=)                                                                     \
  KILN_COMPARISON(Type, ==)                                                                     \
  KILN_COMPARISON(Type, !=)                                                                     \
  KILN_MIXED_OPERATORS(Type)                                                                    \
  }                                                                                             \
  namespace std {                                                                               \
  template <>                                                                                   \
  struct numeric_limits<c10::Type> {                                                            \
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false;          \
    static constexpr bool has_infinity = infinite != 0, has_quiet_NaN = true;                   \
    static constexpr int digits = precision;                                                    \
    KILN_LIMIT(Type, max, largest)                                                              \
    KILN_LIMIT(Type, lowest, largest | 1 << (8 * sizeof(Bits) - 1))                             \
    KILN_LIMIT(Type, min, smallest)                                                             \
    KILN_LIMIT(Type, epsilon, step)                                                             \
    KILN_LIMIT(Type, infinity, infinite)                                                        \
    KILN_LIMIT(Type, quiet_NaN, nan)                                                            \
  };                                                                                            \
  }

// A spec's T is CUDA's own type, and a kernel that was written for a dispatch expects it to mix too.
#ifdef KILN_LAUNCHER
#define KILN_IN_KERNELS(Type, Native)
#else
#define KILN_IN_KERNELS(Type, Native)                                                                                  \
  KILN_MIXED_OPERATORS(Native)                                                                                         \
  __device__ inline c10::Type __ldg(const c10::Type* address) { return {__ldg(&address->x), c10::Type::from_bits()}; } \
  __device__ inline c10::Type atomicAdd(c10::Type* address, c10::Type value) {                                         \
    return atomicAdd(reinterpret_cast<Native*>(address), value.operator Native());                                     \
  }
#endif

#ifdef __CUDA_FP16_H__
KILN_NARROW_TYPE(Half, __half, unsigned short, 11, 0x7bff, 0x0400, 0x1400, 0x7c00, 0x7e00)
KILN_IN_KERNELS(Half, __half)
#endif

#ifdef __CUDA_BF16_H__
KILN_NARROW_TYPE(BFloat16, __nv_bfloat16, unsigned short, 8, 0x7f7f, 0x0080, 0x3c00, 0x7f80, 0x7fc0)
KILN_IN_KERNELS(BFloat16, __nv_bfloat16)
#endif

#ifdef __CUDA_FP8_H__
KILN_NARROW_TYPE(Float8_e4m3fn, __nv_fp8_e4m3, unsigned char, 4, 0x7e, 0x08, 0x20, 0, 0x7f)
KILN_NARROW_TYPE(Float8_e5m2, __nv_fp8_e5m2, unsigned char, 3, 0x7b, 0x04, 0x34, 0x7c, 0x7f)
#endif
