#pragma once

#include "ops/matrices.hpp"
#include "ops/step_form.hpp"

namespace kiln {

/// y = x w^T, in 16 or 8 bits, summed in f32. Unlike `gemm` it takes fp8, and then gives bf16.
struct Linear {
  static constexpr std::string_view name = "linear";
  static std::vector<StepForm> forms();
  static constexpr int64_t batch = 1;

  DType dtype = DType::bf16;
  DType result_dtype = DType::bf16;
  Matrices x, w, y;
  int fastest_of = 1;  ///< how many of the kernels that cuBLASLt ranks first are timed

  [[nodiscard]] std::vector<size_t> tensors() const { return {x.tensor, w.tensor, y.tensor}; }
};

}  // namespace kiln
