#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "base/text.hpp"
#include "plan/planner.hpp"

namespace kiln {
namespace {

/// A step's operand: a view whose last two axes are a matrix.
struct Operand {
  View view;
  std::string text;

  [[nodiscard]] int64_t rows() const { return view.shape[view.shape.size() - 2]; }
  [[nodiscard]] int64_t columns() const { return view.shape.back(); }
  [[nodiscard]] Shape batch() const { return {view.shape.begin(), view.shape.end() - 2}; }
  [[nodiscard]] std::string describe() const { return kiln::format("'{}' {}", text, to_string(view.shape)); }
};

Operand operand(const CallSpec& call, std::string_view key, const Scope& scope) {
  const Expression& expression = call.arguments.find(key)->second;
  return expression.with_context([&] {
    const View view = evaluate_view(expression.root(), scope);
    if (view.shape.size() < 2)
      reject({}, "{} needs a matrix, and this has shape {}", call.routine, to_string(view.shape));
    if (view.shape.back() > 1 && view.strides.back() != 1) reject({}, "a matrix's rows may not have gaps");
    const bool takes_narrow = call.routine == "gemm" || call.routine == "syrk";
    if (!is_floating(view.dtype) || (size_of(view.dtype) == 2 && !takes_narrow)) {
      reject({}, "{} takes {}f32 or f64, not {}", call.routine, takes_narrow ? "f16, bf16, " : "", name_of(view.dtype));
    }
    return Operand{view, expression.text()};
  });
}

double option(const CallSpec& call, std::string_view key, const Scope& scope, double absent = 0) {
  const auto found = call.arguments.find(key);
  return found != call.arguments.end() ? found->second.number(scope) : absent;
}

void require_square(const Operand& matrix) {
  if (matrix.rows() != matrix.columns()) reject({}, "{} is not square", matrix.describe());
}

/// The operand's strides along the result's batch axes: 0 along those where it is shared, as NumPy broadcasts.
Shape batch_strides(const Operand& input, const Operand& result) {
  if (input.view.dtype != result.view.dtype) {
    reject({}, "'{}' is {} but '{}' is {}", input.text, name_of(input.view.dtype), result.text,
           name_of(result.view.dtype));
  }
  const Shape own = input.batch();
  const Shape batch = result.batch();
  Shape strides(batch.size(), 0);
  for (size_t back = 1; back <= own.size(); ++back) {
    if (own[own.size() - back] == 1) continue;
    if (back > batch.size() || own[own.size() - back] != batch[batch.size() - back]) {
      reject({}, "the batch axes of {} do not match those of {}", input.describe(), result.describe());
    }
    strides[batch.size() - back] = input.view.strides[own.size() - back];
  }
  return strides;
}

/// Calls `emit(count, matrices)` for each equally spaced run in the batch of the last operand, which is the result.
/// There is one run, unless slicing or sharing leaves the batch unevenly spaced.
void for_each_run(const std::vector<Operand>& operands,
                  const std::function<void(int64_t, const std::vector<Matrices>&)>& emit) {
  const Operand& result = operands.back();
  std::vector<Shape> strides;
  std::vector<Matrices> first;
  for (const Operand& each : operands) {
    strides.push_back(batch_strides(each, result));
    const int64_t row_stride = each.rows() > 1 ? each.view.strides[each.view.shape.size() - 2] : each.columns();
    first.push_back(
        {each.view.tensor, each.view.offset, each.rows(), each.columns(), std::max<int64_t>(row_stride, 1)});
    if (&each != &result && each.view.tensor == result.view.tensor && each.view.offset == result.view.offset &&
        element_count(each.view.shape) > 0 && element_count(result.view.shape) > 0) {
      reject({}, "'{}' overlaps the result '{}'", each.text, result.text);
    }
  }
  if (element_count(result.view.shape) == 0) return;

  Shape outer = result.batch();
  int64_t count = 1;
  for (; !outer.empty(); outer.pop_back()) {
    const size_t axis = outer.size() - 1;
    bool even = true;
    for (size_t i = 0; i < first.size() && outer[axis] > 1; ++i) {
      if (count == 1) first[i].batch_stride = strides[i][axis];
      even = even && strides[i][axis] == first[i].batch_stride * count;
    }
    if (!even) break;
    count *= outer[axis];
  }
  for (int64_t run = 0; run < element_count(outer); ++run) {
    const Shape index = unravel(run, outer);
    std::vector<Matrices> matrices = first;
    for (size_t i = 0; i < matrices.size(); ++i) {
      for (size_t axis = 0; axis < index.size(); ++axis) matrices[i].offset += index[axis] * strides[i][axis];
    }
    emit(count, matrices);
  }
}

}  // namespace

void Planner::add(const CallSpec& call) {
  if (call.routine == "copy") return add_copy(call);
  if (call.routine == "fill") return add_fill(call);
  if (call.routine == "cholesky") return add_cholesky(call);
  if (call.routine == "gemm" || call.routine == "syrk") return add_product(call);
  add_solve(call);
}

void Planner::add_product(const CallSpec& call) {
  const bool symmetric = call.routine == "syrk";
  const Operand a = operand(call, "a", scope_);
  const Operand b = symmetric ? a : operand(call, "b", scope_);
  const Operand c = operand(call, "c", scope_);
  require_writable(c.view.tensor);

  Gemm gemm{.dtype = c.view.dtype,
            .transpose_a = option(call, "transpose_a", scope_) != 0,
            .alpha = option(call, "alpha", scope_, 1),
            .beta = option(call, "beta", scope_),
            .lower = option(call, "lower", scope_) != 0};
  gemm.transpose_b = symmetric ? !gemm.transpose_a : option(call, "transpose_b", scope_) != 0;
  const Shape left = gemm.transpose_a ? Shape{a.columns(), a.rows()} : Shape{a.rows(), a.columns()};
  const Shape right = gemm.transpose_b ? Shape{b.columns(), b.rows()} : Shape{b.rows(), b.columns()};
  if (left[1] != right[0] || left[0] != c.rows() || right[1] != c.columns()) {
    reject({}, "{} cannot multiply {} by {} into {}", call.routine, to_string(left), to_string(right), c.describe());
  }

  bool first = true;
  for_each_run({a, b, c}, [&](int64_t count, const std::vector<Matrices>& matrices) {
    if (!std::exchange(first, false)) count_step();
    gemm.batch = count;
    std::tie(gemm.a, gemm.b, gemm.c) = std::tie(matrices[0], matrices[1], matrices[2]);
    emit(gemm);
  });
}

void Planner::add_cholesky(const CallSpec& call) {
  const Operand a = operand(call, "a", scope_);
  require_square(a);
  require_writable(a.view.tensor);
  if (element_count(a.view.shape) == 0) return;

  // Every factorisation in the plan gets its own stretch of one hidden temp.
  if (!cholesky_info_) {
    cholesky_info_ = scope_.tensors.size();
    scope_.tensors.push_back({.name = "(cholesky status)", .dtype = DType::i32, .shape = {0}});
  }
  int64_t& used = scope_.tensors[*cholesky_info_].shape[0];
  const Shape batch = a.batch().empty() ? Shape{1} : a.batch();
  const View flags{*cholesky_info_, DType::i32, used, batch, dense_strides(batch)};
  plan_.errors.push_back(
      {flags, "'" + a.text + "' is not positive definite in batch entry {index} (pivot {value})", step_->where});

  for_each_run({a}, [&](int64_t count, const std::vector<Matrices>& matrices) {
    if (used != flags.offset) count_step();
    emit(Cholesky{.dtype = a.view.dtype,
                  .batch = count,
                  .a = matrices[0],
                  .upper = option(call, "upper", scope_) != 0,
                  .info = {flags.tensor, DType::i32, used, {count}, {1}}});
    used += count;
  });
}

void Planner::add_solve(const CallSpec& call) {
  const Operand l = operand(call, "l", scope_);
  const Operand b = operand(call, "b", scope_);
  require_square(l);
  require_writable(b.view.tensor);
  if (l.rows() != (call.right_side ? b.columns() : b.rows())) {
    reject({}, "{} cannot solve {} with {}", call.routine, b.describe(), l.describe());
  }

  const bool upper = option(call, "upper", scope_) != 0;
  const std::vector<bool> transposes = call.routine == "cholesky_solve"
                                           ? std::vector{upper, !upper}
                                           : std::vector{option(call, "transpose", scope_) != 0};
  bool first = true;
  for_each_run({l, b}, [&](int64_t count, const std::vector<Matrices>& matrices) {
    if (!std::exchange(first, false)) count_step();
    for (const bool transpose : transposes) {
      emit(TriangularSolve{b.view.dtype, count, matrices[0], matrices[1], upper, transpose, call.right_side});
    }
  });
}

void Planner::add_copy(const CallSpec& call) {
  const View from = view_of(call.arguments.at("from"));
  const View to = view_of(call.arguments.at("to"));
  require_writable(to.tensor);
  const auto significant = [](const View& view) {
    View kept{.tensor = view.tensor, .dtype = view.dtype, .offset = view.offset};
    for (size_t axis = 0; axis < view.shape.size(); ++axis) {
      if (view.shape[axis] == 1) continue;
      kept.shape.push_back(view.shape[axis]);
      kept.strides.push_back(view.strides[axis]);
    }
    return kept;
  };
  if (significant(from).shape != significant(to).shape) {
    reject({}, "cannot copy shape {} to shape {}", to_string(from.shape), to_string(to.shape));
  }
  if (element_count(to.shape) == 0) return;
  if (from.dtype != to.dtype || !from.is_dense() || !to.is_dense()) {
    return add_assignment(significant(to), {.value = significant(from)});
  }
  if (from.tensor == to.tensor && std::abs(from.offset - to.offset) < element_count(to.shape)) {
    reject({}, "the two ends of this copy overlap");
  }
  emit(Copy{from, to});
}

void Planner::add_fill(const CallSpec& call) {
  const View view = view_of(call.arguments.at("tensor"));
  const Expression& value = call.arguments.at("value");
  require_writable(view.tensor);
  if (value.number(scope_) != 0 || !view.is_dense()) return add_assignment(view, {.value = value.value(scope_)});
  if (element_count(view.shape) > 0) emit(Clear{view});
}

}  // namespace kiln
