// CUDA's integer intrinsics, and its min and max.
#pragma once

namespace kiln_host {

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class T>
constexpr bool is_nan(T x) {
  if constexpr (std::is_floating_point_v<T>) return __builtin_isnan(x);
  return false;
}

template <class T>
inline T reverse_bits(T x) {
  T reversed = 0;
  for (unsigned bit = 0; bit < 8 * sizeof(T); ++bit, x >>= 1) reversed = reversed << 1 | (x & 1);
  return reversed;
}

template <class Byte, class Word>
inline Word dot_bytes(Word a, Word b, Word sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += Word(Byte(a >> shift)) * Word(Byte(b >> shift));
  return sum;
}

inline unsigned long joined(unsigned low, unsigned high) { return (unsigned long)high << 32 | low; }

}  // namespace kiln_host

// As fmin and fmax do, these pass over a NaN.
template <kiln_host::Number A, kiln_host::Number B>
constexpr auto min(A a, B b) {
  const decltype(a + b) x = a, y = b;
  return y < x || kiln_host::is_nan(x) ? y : x;
}

template <kiln_host::Number A, kiln_host::Number B>
constexpr auto max(A a, B b) {
  const decltype(a + b) x = a, y = b;
  return y > x || kiln_host::is_nan(x) ? y : x;
}

inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }
inline unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
inline unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __brev(unsigned x) { return kiln_host::reverse_bits(x); }
inline unsigned long long __brevll(unsigned long long x) { return kiln_host::reverse_bits(x); }

inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mulhi(int a, int b) { return long(a) * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return __int128(a) * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return __uint128_t(a) * b >> 64; }

inline int __hadd(int a, int b) { return (long(a) + b) >> 1; }
inline int __rhadd(int a, int b) { return (long(a) + b + 1) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return (long(a) + b) >> 1; }
inline unsigned __urhadd(unsigned a, unsigned b) { return (long(a) + b + 1) >> 1; }
inline unsigned __sad(int a, int b, unsigned sum) { return sum + (a > b ? a - b : b - a); }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + (a > b ? a - b : b - a); }
inline int __dp4a(int a, int b, int sum) { return kiln_host::dot_bytes<signed char>(a, b, sum); }
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) { return kiln_host::dot_bytes<unsigned char>(a, b, sum); }

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return kiln_host::joined(low, high) << shift % 32 >> 32;
}
inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return kiln_host::joined(low, high) << min(shift, 32U) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return kiln_host::joined(low, high) >> shift % 32;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return kiln_host::joined(low, high) >> min(shift, 32U);
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned picked = 0;
  for (int i = 0; i < 4; ++i) picked |= (kiln_host::joined(low, high) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return picked;
}
