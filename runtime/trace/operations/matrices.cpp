// Products, factorisations and solves, which become library steps.
#include "trace/operations/matrices.hpp"

#include <numeric>

#include "base/text.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

/// A library step as a spec would write it, so that it gets the same checks.
class RecordedStep final : public StepContext {
 public:
  RecordedStep(Recorder& recorder, std::string_view name, std::map<std::string_view, Datum> keys)
      : recorder_(recorder), name_(name), keys_(std::move(keys)) {}

  void record() { find_named(library_step_forms(), name_)->emit_calls(*this); }

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] MatrixOperand matrix(std::string_view key, std::initializer_list<DType> dtypes) const override {
    const View& view = keys_.at(key).view;
    if (std::ranges::count(dtypes, view.dtype) == 0)
      fail(Status::unsupported, {}, "it takes no {}", name_of(view.dtype));
    return {view, recorder_.plan().tensors[view.tensor].name};
  }
  [[nodiscard]] double number(std::string_view key, double absent) const override {
    return keys_.contains(key) ? keys_.at(key).number() : absent;
  }
  [[nodiscard]] std::string_view word(std::string_view key) const override { return keys_.at(key).bytes; }
  View add_error_flags(const Shape& shape, std::string message) override {
    return recorder_.add_error_flags(shape, "the matrix" + message.substr(message.rfind('\'') + 1));
  }
  void emit(const LibraryCall& call) override { recorder_.emit(call); }

 private:
  Recorder& recorder_;
  std::string_view name_;
  std::map<std::string_view, Datum> keys_;
};

const View& as_matrices(const Datum& given) {
  require(given.tensor().shape.size() >= 2, "it needs a matrix, and the shape is {}", to_string(given.view.shape));
  return given.view;
}

int64_t rows_of(const View& view) { return view.shape[view.shape.size() - 2]; }
Shape batch_of(const View& view) { return {view.shape.begin(), view.shape.end() - 2}; }

Shape with_matrix(Shape batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

bool is_row_major(const View& view) {
  return (view.shape.back() <= 1 || view.strides.back() == 1) &&
         (rows_of(view) <= 1 || view.strides[view.shape.size() - 2] >= view.shape.back());
}

/// Row-major matrices that are the operand or its transpose, and which of those.
std::pair<View, bool> for_library(Recorder& recorder, const View& view) {
  if (is_row_major(view)) return {view, false};
  if (is_row_major(transposed(view))) return {transposed(view), true};
  return {dense_as(recorder, view, view.dtype), false};
}

/// The operand, or a copy if its matrices are not evenly spaced over the result's batch, which would take a call for
/// each run of them. Large products are worth their own calls.
View evenly_spaced(Recorder& recorder, const View& operand, const View& result, int64_t depth) {
  constexpr int64_t large_product = int64_t{1} << 26;
  const View spread = broadcast_to(operand, with_matrix(batch_of(result), rows_of(operand), operand.shape.back()));
  std::vector<size_t> batch_axes(result.shape.size() - 2);
  std::iota(batch_axes.begin(), batch_axes.end(), 0);
  const bool is_even = with_axes_merged({spread}, batch_axes)[0].shape.size() <= 1;
  if (is_even || rows_of(result) * result.shape.back() >= large_product / std::max<int64_t>(depth, 1)) return operand;
  return is_row_major(spread) ? dense_as(recorder, spread, spread.dtype)
                              : transposed(dense_as(recorder, transposed(spread), spread.dtype));
}

View product_of_tensors(const TensorCall& call, const View& first, const View& second) {
  require(!first.shape.empty() && !second.shape.empty(), "both tensors need an axis");
  View a = first.shape.size() == 1 ? with_axis_inserted(first, 0) : first;
  const View b = second.shape.size() == 1 ? with_axis_inserted(second, 1) : second;
  require(a.shape.back() == rows_of(b), "it cannot multiply {} by {}", to_string(first.shape), to_string(second.shape));
  const Shape shape = with_matrix(broadcast_shapes(batch_of(a), batch_of(b)), rows_of(a), b.shape.back());
  const bool writes_out = call.out && call.out->shape == shape && call.out->dtype == a.dtype && call.out->is_dense() &&
                          call.out->tensor != a.tensor && call.out->tensor != b.tensor;
  View result = writes_out ? *call.out : call.recorder.allocate(a.dtype, shape);
  // Against one matrix, a batch is faster as one tall matrix.
  const int64_t all_rows = element_count(with_matrix(batch_of(a), rows_of(a), 1));
  if (const auto tall = view_with_shape(a, {all_rows, a.shape.back()}); tall && b.shape.size() == 2) {
    multiply_into(call.recorder, *view_with_shape(result, {all_rows, shape.back()}), *tall, b, 1, 0);
  } else {
    multiply_into(call.recorder, result, a, b, 1, 0);
  }
  if (first.shape.size() == 1) result = without_axis(result, result.shape.size() - 2);
  return second.shape.size() == 1 ? without_axis(result, result.shape.size() - 1) : result;
}

/// The row of a product whose operands must have these numbers of axes.
TensorOperation product_row(std::string_view names, size_t first_rank, size_t second_rank) {
  return {names, 2, [=](const TensorCall& call) {
            require(call.self().shape.size() == first_rank && call[1].tensor().shape.size() == second_rank,
                    "it needs tensors of {} and {} axes", first_rank, second_rank);
            return product_of_tensors(call, call.self(), call[1].view);
          }};
}

Datum add_product(const TensorCall& call) {
  const View& a = as_matrices(call[1]);
  const View& b = as_matrices(call[2]);
  const View result = call.recorder.allocate(a.dtype, with_matrix(batch_of(a), rows_of(a), b.shape.back()));
  const double beta = call[3].value_or(1).number();
  if (beta != 0) assign(call.recorder, result, call.self());
  multiply_into(call.recorder, result, a, b, call[4].value_or(1).number(), beta);
  return result;
}

Datum apply_linear(const TensorCall& call) {
  const View result = product_of_tensors({call.recorder}, call.self(), with_axes_swapped(call[1].tensor(), 0, -1));
  return call[2] ? mapped(call.recorder, result.dtype, result.shape, "a + b", {result, call[2]}) : result;
}

/// A copy whose matrices are column-major, as PyTorch's factors and solutions are.
View column_major_copy(Recorder& recorder, const View& view, const Shape& batch) {
  const View copy = transposed(recorder.allocate(view.dtype, with_matrix(batch, view.shape.back(), rows_of(view))));
  assign(recorder, copy, view);
  return copy;
}

View factorise(const TensorCall& call) {
  const View& matrix = as_matrices(call[0]);
  const bool upper = call[1].flag();
  const View factor = column_major_copy(call.recorder, matrix, batch_of(matrix));
  RecordedStep(call.recorder, "cholesky", {{"a", transposed(factor)}, {"upper", !upper}}).record();
  return record_operation(call.recorder, upper ? "triu_" : "tril_", {factor}).view;
}

Datum factorise_with_status(const TensorCall& call) {
  const View factor = factorise(call);
  // A failure is an error of the plan, so a status that is seen is zero.
  const View status = call.recorder.allocate(DType::i32, batch_of(factor));
  assign(call.recorder, status, 0);
  return Datum::list({factor, status});
}

/// Replaces the column-major `x` by a^-1 x, or by x a^-1.
void solve_in_place(Recorder& recorder, const View& a, const View& x, bool upper, bool left) {
  const auto [stored, is_transposed] = for_library(recorder, a);
  recorder.will_write(x);
  RecordedStep(recorder, "solve_triangular",
               {{"l", stored},
                {"b", transposed(x)},
                {"upper", upper != is_transposed},
                {"transpose", !is_transposed},
                {"side", Datum::text(left ? "right" : "left")}})
      .record();
}

View solve_with_triangle(Recorder& recorder, View a, const View& b, bool upper, bool left, bool has_unit_diagonal) {
  if (has_unit_diagonal) {
    const View copy = recorder.allocate(a.dtype, a.shape);
    map_into(recorder, copy, "b == 0 ? C(1) : a", {a, index_operand({rows_of(a), a.shape.back()}, {-1, 1})}, a.dtype);
    a = copy;
  }
  const View x = column_major_copy(recorder, b, broadcast_shapes(batch_of(a), batch_of(b)));
  solve_in_place(recorder, a, x, upper, left);
  return x;
}

View solve_with_factor(Recorder& recorder, const View& factor, const View& b, bool upper) {
  const View lower = upper ? transposed(factor) : factor;
  const View x = solve_with_triangle(recorder, lower, b, false, true, false);
  solve_in_place(recorder, transposed(lower), x, true, true);
  return x;
}

Datum invert_factor(const TensorCall& call) {
  const View& factor = as_matrices(call[0]);
  const View identity = call.recorder.allocate(factor.dtype, {rows_of(factor), rows_of(factor)});
  map_into(call.recorder, identity, "a == 0", {index_operand(identity.shape, {-1, 1})}, factor.dtype);
  return solve_with_factor(call.recorder, factor, identity, call[1].flag());
}

}  // namespace

void multiply_into(Recorder& recorder, const View& c, const View& a, const View& b, double alpha, double beta) {
  if (!is_row_major(c) && is_row_major(transposed(c))) {
    return multiply_into(recorder, transposed(c), transposed(b), transposed(a), alpha, beta);
  }
  require(is_row_major(c), "the rows of the result overlap");
  require(a.dtype == b.dtype, "it cannot multiply {} by {}", name_of(a.dtype), name_of(b.dtype));
  const auto prepared = [&](const View& operand) {
    const View typed = operand.dtype == c.dtype ? operand : dense_as(recorder, operand, c.dtype);
    return for_library(recorder, evenly_spaced(recorder, typed, c, a.shape.back()));
  };
  const auto [left, transpose_a] = prepared(a);
  const auto [right, transpose_b] = prepared(b);
  recorder.will_write(c);
  RecordedStep(recorder, "gemm",
               {{"a", left},
                {"b", right},
                {"c", c},
                {"alpha", alpha},
                {"beta", beta},
                {"transpose_a", transpose_a},
                {"transpose_b", transpose_b}})
      .record();
}

TensorOperations matrix_operations() {
  using enum TensorOperation::Form;
  using Call = const TensorCall&;
  const auto solve = [](Call call) {
    return solve_with_triangle(call.recorder, as_matrices(call[0]), as_matrices(call[1]), call[2].integer() != 0,
                               call[3].flag(true), call[4].flag());
  };
  const auto older_solve = [](Call call) {
    const bool transposes = call[3].flag();
    const View& a = as_matrices(call[1]);
    return Datum::list({solve_with_triangle(call.recorder, transposes ? transposed(a) : a, as_matrices(call[0]),
                                            call[2].flag(true) != transposes, true, call[4].flag()),
                        a});
  };
  return {
      {"matmul linalg_matmul", 2, [](Call call) { return product_of_tensors(call, call.self(), call[1].tensor()); }},
      product_row("mm", 2, 2),
      product_row("bmm", 3, 3),
      product_row("mv", 2, 1),
      product_row("dot", 1, 1),
      {"addmm baddbmm", 5, add_product, in_place},
      {"linear", 3, apply_linear},
      {"outer ger", 2,
       [](Call call) {
         return mapped(call.recorder, "a * b", {with_axis_inserted(call.self(), call.self().shape.size()), call[1]});
       }},
      {"linalg_cholesky cholesky", 2, factorise},
      {"linalg_cholesky_ex", 3, factorise_with_status, pair},
      {"linalg_solve_triangular", 5, solve},
      {"triangular_solve", 5, older_solve, pair},
      {"cholesky_solve", 3,
       [](Call call) {
         return solve_with_factor(call.recorder, as_matrices(call[1]), as_matrices(call[0]), call[2].flag());
       }},
      {"cholesky_inverse", 2, invert_factor},
  };
}

}  // namespace kiln
