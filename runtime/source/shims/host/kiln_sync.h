// Barriers, shuffles and votes. Each suspends the calling thread until the others have arrived.
#pragma once

#include <time.h>

namespace kiln_host {

KILN_UNCHECKED inline unsigned lane() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
}

KILN_UNCHECKED inline BarrierResult barrier(int predicate, Site site) { return runtime->barrier(predicate != 0, site); }

KILN_UNCHECKED inline WarpResult warp(WarpOp op, unsigned mask, unsigned long value, unsigned source, Site site) {
  return runtime->warp(op, mask, value, source, site);
}

KILN_UNCHECKED inline void yield() { runtime->yield(); }

template <class T>
inline auto shuffle(unsigned mask, T value, unsigned source, Site site) {
  // CUDA has no overloads for the small integers, so they are promoted.
  using Word = std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, int, T>;
  return bits_as<Word>(warp(WarpOp::shuffle, mask, bits_as<unsigned long>(Word(value)), source, site).value);
}

/// The first lane of the caller's segment.
inline unsigned segment(int width) { return lane() & ~unsigned(width - 1); }

template <class T, class Combine>
inline T reduce(unsigned mask, T value, Site site, Combine combine) {
  unsigned lanes = warp(WarpOp::sync, mask, 0, 0, site).lanes;
  T total = shuffle(mask, value, __builtin_ctz(lanes), site);
  while ((lanes &= lanes - 1) != 0) total = combine(total, shuffle(mask, value, __builtin_ctz(lanes), site));
  return total;
}

}  // namespace kiln_host

inline void __syncthreads(KILN_SITE) { kiln_host::barrier(0, site); }
inline int __syncthreads_count(int predicate, KILN_SITE) { return kiln_host::barrier(predicate, site).agreed; }
inline int __syncthreads_or(int predicate, KILN_SITE) { return kiln_host::barrier(predicate, site).agreed > 0; }
inline int __syncthreads_and(int predicate, KILN_SITE) { return kiln_host::barrier(!predicate, site).agreed == 0; }

inline void __syncwarp(unsigned mask = 0xffffffff, KILN_SITE) {
  kiln_host::warp(kiln_host::WarpOp::sync, mask, 0, 0, site);
}

template <class T>
inline auto __shfl_sync(unsigned mask, T value, int source, int width = 32, KILN_SITE) {
  return kiln_host::shuffle(mask, value, kiln_host::segment(width) + (source & (width - 1)), site);
}

template <class T>
inline auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32, KILN_SITE) {
  const unsigned lane = kiln_host::lane();
  delta %= 32;
  return kiln_host::shuffle(mask, value, lane % width >= delta ? lane - delta : lane, site);
}

template <class T>
inline auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32, KILN_SITE) {
  const unsigned lane = kiln_host::lane();
  delta %= 32;
  return kiln_host::shuffle(mask, value, lane % width + delta < unsigned(width) ? lane + delta : lane, site);
}

template <class T>
inline auto __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32, KILN_SITE) {
  // An earlier segment may be read; a later one may not.
  const unsigned source = kiln_host::lane() ^ (flip & 31);
  return kiln_host::shuffle(mask, value, source < kiln_host::segment(width) + width ? source : kiln_host::lane(), site);
}

inline unsigned __ballot_sync(unsigned mask, int predicate, KILN_SITE) {
  return kiln_host::warp(kiln_host::WarpOp::ballot, mask, predicate != 0, 0, site).value;
}

inline int __any_sync(unsigned mask, int predicate, KILN_SITE) { return __ballot_sync(mask, predicate, site) != 0; }
inline int __all_sync(unsigned mask, int predicate, KILN_SITE) { return __ballot_sync(mask, !predicate, site) == 0; }

inline int __uni_sync(unsigned mask, int predicate, KILN_SITE) {
  const auto votes = kiln_host::warp(kiln_host::WarpOp::ballot, mask, predicate != 0, 0, site);
  return votes.value == 0 || votes.value == votes.lanes;
}

inline unsigned __activemask(KILN_SITE) { return kiln_host::warp(kiln_host::WarpOp::active, 0, 0, 0, site).lanes; }

template <class T>
inline unsigned __match_any_sync(unsigned mask, T value, KILN_SITE) {
  return kiln_host::warp(kiln_host::WarpOp::match, mask, kiln_host::bits_as<unsigned long>(value), 0, site).value;
}

template <class T>
inline unsigned __match_all_sync(unsigned mask, T value, int* all_equal, KILN_SITE) {
  const auto same = kiln_host::warp(kiln_host::WarpOp::match, mask, kiln_host::bits_as<unsigned long>(value), 0, site);
  *all_equal = same.value == same.lanes;
  return *all_equal ? same.lanes : 0;
}

#define KILN_WARP_REDUCTION(name, combined)                                            \
  template <class T>                                                                   \
  inline T __reduce_##name##_sync(unsigned mask, T value, KILN_SITE) {                 \
    return kiln_host::reduce(mask, value, site, [](T a, T b) { return T(combined); }); \
  }
KILN_WARP_REDUCTION(add, a + b)
KILN_WARP_REDUCTION(min, a < b ? a : b)
KILN_WARP_REDUCTION(max, a < b ? b : a)
KILN_WARP_REDUCTION(and, a& b)
KILN_WARP_REDUCTION(or, a | b)
KILN_WARP_REDUCTION(xor, a ^ b)

inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }
inline void __nanosleep(unsigned) { kiln_host::yield(); }

/// Nanoseconds, which is near enough to a GPU's cycles.
KILN_UNCHECKED inline long long clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}
