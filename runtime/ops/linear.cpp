#include "ops/linear.hpp"

#include "ops/library.hpp"

namespace kiln {
namespace {

constexpr int most_timed = 64;

Matrices only_matrix(const MatrixOperand& operand) {
  if (!operand.batch().empty() || element_count(operand.view.shape) == 0) {
    reject({}, "linear takes one matrix with some elements, not {}", operand.describe());
  }
  Matrices found;
  for_each_run({operand}, [&](int64_t, const std::vector<Matrices>& matrices) { found = matrices[0]; });
  return found;
}

void emit_linear(StepContext& step) {
  const MatrixOperand x = step.matrix("x", {DType::f8_e4m3, DType::f16, DType::bf16});
  const DType dtype = x.view.dtype;
  const MatrixOperand w = step.matrix("w", {dtype});
  const MatrixOperand y = step.matrix("y", {dtype == DType::f8_e4m3 ? DType::bf16 : dtype});
  if (x.columns() != w.columns() || x.rows() != y.rows() || w.rows() != y.columns()) {
    reject({}, "linear cannot multiply {} by the transpose of {} into {}", x.describe(), w.describe(), y.describe());
  }
  if (y.view.tensor == x.view.tensor || y.view.tensor == w.view.tensor) {
    reject({}, "linear's result '{}' must be in another tensor than its operands", y.text);
  }
  const double count = step.number("fastest_of", 1);
  if (!(count >= 1 && count <= most_timed))
    reject({}, "'fastest_of' goes from 1 to {}, and is not {}", most_timed, count);
  step.emit(Linear{dtype, y.view.dtype, only_matrix(x), only_matrix(w), only_matrix(y), static_cast<int>(count)});
}

}  // namespace

std::vector<StepForm> Linear::forms() {
  using enum StepKey::Kind;
  return {{"linear", {{"x", operand}, {"w", operand}, {"y", result}, {"fastest_of", number}}, emit_linear}};
}

}  // namespace kiln
