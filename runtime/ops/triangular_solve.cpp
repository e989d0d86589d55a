#include "ops/triangular_solve.hpp"
#include "base/error.hpp"
#include "ops/library.hpp"

namespace kiln {

namespace {

void emit_solve(StepContext& step, bool transpose, bool right_side) {
  const MatrixOperand l = step.matrix("l", {DType::f32, DType::f64});
  const MatrixOperand b = step.matrix("b", {DType::f32, DType::f64});
  require_square(l);
  if (l.rows() != (right_side ? b.columns() : b.rows())) {
    reject({}, "{} cannot solve {} with {}", step.name(), b.describe(), l.describe());
  }
  for_each_run({l, b}, [&](int64_t count, const std::vector<Matrices>& matrices) {
    step.emit(
        TriangularSolve{b.view.dtype, count, matrices[0], matrices[1], step.flag("upper"), transpose, right_side});
  });
}

void emit_solve_triangular(StepContext& step) {
  emit_solve(step, step.flag("transpose"), step.word("side") == "right");
}

/// Forward substitution, then back substitution.
void emit_cholesky_solve(StepContext& step) {
  emit_solve(step, step.flag("upper"), false);
  emit_solve(step, !step.flag("upper"), false);
}

}  // namespace

std::vector<StepForm> TriangularSolve::forms() {
  using enum StepKey::Kind;
  return {
      {"cholesky_solve", {{"l", operand}, {"b", result}, {"upper", number}}, emit_cholesky_solve},
      {"solve_triangular",
       {{"l", operand}, {"b", result}, {"transpose", number}, {"side", word, "left right"}, {"upper", number}},
       emit_solve_triangular},
  };
}

}  // namespace kiln
