#pragma once

#include "spec/spec.hpp"
#include "tensor/array.hpp"

namespace kiln {

/// How generated values differ from what the spec asks for.
struct Variation {
  double scale = 1;  ///< widens the spread of normal floats; a stated range or constant may have a meaning to keep
  std::string_view pattern;  ///< one of `input_patterns`, or empty
  /// False for a tensor that is much smaller than the others, such as a bias. Zeros or an offset in the whole of that
  /// would only hide mistakes.
  bool is_main = true;
};

/// What a tensor's values are drawn from.
struct Distribution {
  InitSpec::Kind kind;
  double first;   ///< the mean, or the low end
  double second;  ///< the standard deviation, or the high end
  double limit;   ///< of the magnitude, so that a wide spread does not overflow the dtype
};

Distribution distribution_of(const Tensor& tensor, const InitSpec& init, const Scope& scope, double scale);

/// Where in the sequence of random numbers a tensor's values start.
uint64_t stream_of(const std::string& tensor, uint64_t seed);

/// The SplitMix64 output function: a well-mixed number for each counter.
inline uint64_t mix(uint64_t counter) {
  uint64_t z = (counter + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

/// The same in [0, 1).
inline double mix_to_unit(uint64_t counter) { return static_cast<double>(mix(counter) >> 11) * 0x1p-53; }

/// Values that depend only on the seed, the tensor's name and each element's position, so that a run replays on any
/// number of cores.
Array generate(const Tensor& tensor, const InitSpec& init, const Scope& scope, uint64_t seed,
               const Variation& variation = {});

}  // namespace kiln
