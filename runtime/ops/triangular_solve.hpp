#pragma once

#include "ops/matrices.hpp"
#include "ops/step_form.hpp"

namespace kiln {

/// B = op(L)^-1 B, or from the right B op(L)^-1.
struct TriangularSolve {
  static constexpr std::string_view name = "solve_triangular";
  static std::vector<StepForm> forms();

  DType dtype = DType::f32;
  int64_t batch = 1;
  Matrices l, b;
  bool upper = false;
  bool transpose = false;
  bool right_side = false;

  [[nodiscard]] std::vector<size_t> tensors() const { return {l.tensor, b.tensor}; }
};

}  // namespace kiln
