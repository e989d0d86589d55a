// A warp's 32 lanes, and loops over them that the compiler turns into vector code.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#if defined(__x86_64__)
#define KILN_VECTORISED __attribute__((target("avx2,fma,bmi")))
#else
#define KILN_VECTORISED
#endif
#define KILN_INLINED __attribute__((always_inline))
#define KILN_FLATTENED __attribute__((flatten))

#if defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed"
#define KILN_INDEPENDENT_ITERATIONS _Pragma("clang loop vectorize(assume_safety)")
#else
#define KILN_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

namespace kiln::ptx {

inline constexpr uint32_t warp_size = 32;

/// A bit for each lane.
using Lanes = uint32_t;
inline constexpr Lanes all_lanes = ~Lanes{0};

constexpr Lanes lane_bit(uint32_t lane) { return Lanes{1} << lane; }
constexpr bool has_lane(Lanes lanes, uint32_t lane) { return (lanes >> lane & 1) != 0; }
constexpr uint32_t first_lane(Lanes lanes) { return std::countr_zero(lanes); }

/// Whether there are at most four, which are quicker to take one by one than all at once.
constexpr bool are_few(Lanes lanes) {
  const auto but_first = [](Lanes some) { return some & (some - 1); };
  return but_first(but_first(but_first(but_first(lanes)))) == 0;
}

/// How many lanes are running. Common instructions have a handler for each case.
enum class LaneCount { few, many, all };

constexpr LaneCount lane_count_of(Lanes lanes) {
  return lanes == all_lanes ? LaneCount::all : are_few(lanes) ? LaneCount::few : LaneCount::many;
}

/// `for (const uint32_t lane : each(lanes))`
struct EachLane {
  Lanes rest;

  [[nodiscard]] EachLane begin() const { return *this; }
  [[nodiscard]] static EachLane end() { return {0}; }
  uint32_t operator*() const { return first_lane(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const EachLane&) const = default;
};

constexpr EachLane each(Lanes lanes) { return {lanes}; }

/// A loop over all the lanes has a known length, and so is much the faster.
template <class Work>
KILN_INLINED inline void for_lanes(Lanes lanes, const Work& work) {
  if (lanes == all_lanes) {
    for (uint32_t lane = 0; lane < warp_size; ++lane) work(lane);
  } else {
    for (const uint32_t lane : each(lanes)) work(lane);
  }
}

/// A register holds a value of up to 32 bits in one kind of word, and of 64 in the other. A true predicate is all ones.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

/// A register's value in each lane.
template <class T>
struct alignas(64) Row : std::array<T, warp_size> {};

template <class T>
inline constexpr auto lane_bits = [] {
  Row<T> bits{};
  for (uint32_t lane = 0; lane < warp_size; ++lane) bits[lane] = lane_bit(lane);
  return bits;
}();

/// All ones if it is one of the lanes, in a form that can be vectorised.
template <class T>
KILN_INLINED inline T lane_mask(Lanes lanes, size_t lane) {
  return -static_cast<T>((lanes & lane_bits<T>[lane]) == lane_bits<T>[lane]);
}

Lanes lanes_holding(const Row<uint32_t>& row, uint32_t value);

/// Those of the lanes for which a predicate holds, or for which it does not if they are `negated`.
inline Lanes true_lanes(const Row<uint32_t>& predicate, Lanes lanes, Lanes negated = 0) {
  if (!are_few(lanes)) return lanes & (~lanes_holding(predicate, 0) ^ negated);
  Lanes found = 0;
  for (const uint32_t lane : each(lanes)) found |= Lanes{predicate[lane] != 0} << lane;
  return lanes & (found ^ negated);
}

template <class T>
KILN_INLINED inline T from_word(Word<T> word) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(word);
  } else {
    return static_cast<T>(word);
  }
}

template <class T>
KILN_INLINED inline Word<T> to_word(T value) {
  if constexpr (std::is_same_v<T, float>) {
    // A GPU's arithmetic in float gives only this NaN.
    return std::isnan(value) ? 0x7fffffff : std::bit_cast<uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<uint64_t>(value);
  } else if constexpr (std::is_same_v<T, bool>) {
    return -static_cast<uint32_t>(value);
  } else {
    return static_cast<Word<T>>(value);  // NOLINT(bugprone-signed-char-misuse): the sign is meant to extend
  }
}

}  // namespace kiln::ptx
