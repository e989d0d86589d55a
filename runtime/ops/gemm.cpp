#include "ops/gemm.hpp"
#include "base/error.hpp"
#include "ops/library.hpp"

namespace kiln {

namespace {

MatrixOperand product_operand(const StepContext& step, std::string_view key) {
  return step.matrix(key, {DType::f16, DType::bf16, DType::f32, DType::f64});
}

Shape shape_after(bool transpose, const MatrixOperand& matrix) {
  return transpose ? Shape{matrix.columns(), matrix.rows()} : Shape{matrix.rows(), matrix.columns()};
}

/// `gemm` has its transpositions set already.
void emit_product(StepContext& step, Gemm gemm, const MatrixOperand& a, const MatrixOperand& b) {
  const MatrixOperand c = product_operand(step, "c");
  const Shape left = shape_after(gemm.transpose_a, a);
  const Shape right = shape_after(gemm.transpose_b, b);
  if (left[1] != right[0] || left[0] != c.rows() || right[1] != c.columns()) {
    reject({}, "{} cannot multiply {} by {} into {}", step.name(), to_string(left), to_string(right), c.describe());
  }
  gemm.dtype = c.view.dtype;
  gemm.alpha = step.number("alpha", 1);
  gemm.beta = step.number("beta", 0);
  for_each_run({a, b, c}, [&](int64_t count, const std::vector<Matrices>& matrices) {
    gemm.batch = count;
    gemm.a = matrices[0];
    gemm.b = matrices[1];
    gemm.c = matrices[2];
    step.emit(gemm);
  });
}

void emit_gemm(StepContext& step) {
  const MatrixOperand a = product_operand(step, "a");
  const MatrixOperand b = product_operand(step, "b");
  emit_product(step, {.transpose_a = step.flag("transpose_a"), .transpose_b = step.flag("transpose_b")}, a, b);
}

void emit_syrk(StepContext& step) {
  const MatrixOperand a = product_operand(step, "a");
  const bool transpose = step.flag("transpose_a");
  emit_product(step, {.transpose_a = transpose, .transpose_b = !transpose, .lower = step.flag("lower")}, a, a);
}

}  // namespace

std::vector<StepForm> Gemm::forms() {
  using enum StepKey::Kind;
  return {
      {"gemm",
       {{"a", operand},
        {"b", operand},
        {"c", result},
        {"alpha", number},
        {"beta", number},
        {"transpose_a", number},
        {"transpose_b", number}},
       emit_gemm},
      {"syrk",
       {{"a", operand}, {"c", result}, {"alpha", number}, {"beta", number}, {"transpose_a", number}, {"lower", number}},
       emit_syrk},
  };
}

}  // namespace kiln
