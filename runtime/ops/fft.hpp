#pragma once

#include "ops/step_form.hpp"
#include "tensor/view.hpp"

namespace kiln {

/// The discrete Fourier transform of each row, unscaled in both directions. A complex value is two reals, and the
/// spectrum of a real row has `length / 2 + 1` of them. Both views are dense, and `from` may be overwritten.
struct Fft {
  enum class Kind { forward, inverse, from_real, to_real };

  static constexpr std::string_view name = "fft";
  /// A spec reaches it through `torch`.
  static std::vector<StepForm> forms() { return {}; }

  DType dtype = DType::f32;
  int64_t batch = 1;
  int64_t length = 1;
  Kind kind = Kind::forward;
  View from, to;

  [[nodiscard]] std::vector<size_t> tensors() const { return {from.tensor, to.tensor}; }
};

}  // namespace kiln
