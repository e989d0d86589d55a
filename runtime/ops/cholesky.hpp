#pragma once

#include "ops/matrices.hpp"
#include "ops/step_form.hpp"

namespace kiln {

/// A = L L^T in place, or U^T U. `info` gets, for each matrix, 0 or the order of its first minor that is not positive.
struct Cholesky {
  static constexpr std::string_view name = "cholesky";
  static std::vector<StepForm> forms();

  DType dtype = DType::f32;
  int64_t batch = 1;
  Matrices a;
  bool upper = false;
  View info;

  [[nodiscard]] std::vector<size_t> tensors() const { return {a.tensor, info.tensor}; }
};

}  // namespace kiln
