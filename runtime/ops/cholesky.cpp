#include "ops/cholesky.hpp"
#include "ops/library.hpp"

namespace kiln {

namespace {

void emit_cholesky(StepContext& step) {
  const MatrixOperand a = step.matrix("a", {DType::f32, DType::f64});
  require_square(a);
  if (element_count(a.view.shape) == 0) return;

  const View flags =
      step.add_error_flags(a.batch().empty() ? Shape{1} : a.batch(),
                           "'" + a.text +
                               "' is not positive definite in batch entry {index} (pivot {value}); if it should be, "
                               "add to its diagonal or use f64");
  int64_t next_flag = flags.offset;
  for_each_run({a}, [&](int64_t count, const std::vector<Matrices>& matrices) {
    step.emit(Cholesky{.dtype = a.view.dtype,
                       .batch = count,
                       .a = matrices[0],
                       .upper = step.flag("upper"),
                       .info = {flags.tensor, flags.dtype, next_flag, {count}, {1}}});
    next_flag += count;
  });
}

}  // namespace

std::vector<StepForm> Cholesky::forms() {
  using enum StepKey::Kind;
  return {{"cholesky", {{"a", result}, {"upper", number}}, emit_cholesky}};
}

}  // namespace kiln
