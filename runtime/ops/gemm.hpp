#pragma once

#include "ops/matrices.hpp"
#include "ops/step_form.hpp"

namespace kiln {

/// C = alpha op(A) op(B) + beta C.
struct Gemm {
  static constexpr std::string_view name = "gemm";
  static std::vector<StepForm> forms();

  DType dtype = DType::f32;
  int64_t batch = 1;
  Matrices a, b, c;
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  double beta = 0;
  bool lower = false;  ///< the product is symmetric, and only the lower triangle of C is wanted

  [[nodiscard]] std::vector<size_t> tensors() const { return {a.tensor, b.tensor, c.tensor}; }
  [[nodiscard]] int64_t depth() const { return transpose_a ? a.rows : a.columns; }
};

}  // namespace kiln
