// Products, factorisations and solves, which become library steps; and convolutions.
#include "trace/operations/matrices.hpp"

#include "base/text.hpp"
#include "os/embedded.hpp"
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
  if (call[2]) map_into(call.recorder, result, "a + b", {result, call[2]}, result.dtype);
  return result;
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

struct ConvolutionArguments {
  Datum stride, padding, dilation, output_padding, groups;
  bool is_transposed;
};

/// A value for each of three spatial axes, of which the tensors have the last `rank`.
Shape for_three_axes(const Datum& given, size_t rank, int64_t least) {
  Shape values = given.integers();
  if (values.size() <= 1) values.resize(rank, values.empty() ? least : values[0]);
  require(values.size() == rank && std::ranges::min(values) >= least && std::ranges::max(values) <= INT32_MAX,
          "{} does not suit {} spatial axes", to_string(values), rank);
  values.insert(values.begin(), 3 - rank, least);
  return values;
}

Datum convolve(const TensorCall& call, const ConvolutionArguments& given) {
  Recorder& recorder = call.recorder;
  const DType dtype = call.self().dtype;
  const View weight = dense_as(recorder, call[1].tensor(), dtype);
  View x = dense_as(recorder, call.self(), dtype);
  const bool has_batch = x.shape.size() == weight.shape.size();
  if (!has_batch) x = with_axis_inserted(x, 0);
  const int64_t groups = given.groups.integer_or(1);
  require(x.shape.size() == weight.shape.size() && x.shape.size() >= 3 && x.shape.size() <= 5 && groups > 0 &&
              weight.shape[0] % groups == 0 && x.shape[1] % groups == 0 &&
              (given.is_transposed ? x.shape[1] == weight.shape[0] : x.shape[1] / groups == weight.shape[1]),
          "a weight of shape {} in {} does not suit the input {}", to_string(weight.shape), count_of(groups, "group"),
          to_string(call.self().shape));
  const size_t rank = x.shape.size() - 2;
  const auto spatial = [&](const View& view) {
    return for_three_axes(Datum::list({view.shape.begin() + 2, view.shape.end()}), rank, 1);
  };
  const Shape in = spatial(x);
  const Shape window = spatial(weight);
  const Shape stride = for_three_axes(given.stride, rank, 1);
  const Shape padding = for_three_axes(given.padding, rank, 0);
  const Shape dilation = for_three_axes(given.dilation, rank, 1);
  Shape out = for_three_axes(given.output_padding, rank, 0);
  Shape shape{x.shape[0], given.is_transposed ? element_count({weight.shape[1], groups}) : weight.shape[0]};
  for (size_t axis = 0; axis < 3; ++axis) {
    const int64_t reach = dilation[axis] * (window[axis] - 1) + 1 - 2 * padding[axis];
    out[axis] = given.is_transposed ? (in[axis] - 1) * stride[axis] + reach + out[axis]
                                    : (in[axis] - reach + stride[axis]) / stride[axis];
    require(out[axis] > 0, "the window does not fit the input {}", to_string(x.shape));
    if (axis + rank >= 3) shape.push_back(out[axis]);
  }
  Argument bias{"bias"};
  if (call[2]) bias.value = dense_as(recorder, broadcast_to(call[2].tensor(), {shape[1]}), dtype);
  const View y = recorder.allocate(dtype, shape);
  recorder.will_write(y);
  Shape words{element_count(shape), given.is_transposed, groups, x.shape[1], shape[1]};
  for (const Shape& part : {in, out, window, stride, padding, dilation})
    words.insert(words.end(), part.begin(), part.end());
  const std::string name = kiln::format("convolution<{}>", cuda_name(dtype));
  const Location where{embedded_path("kernel_sources/tensor_operations/convolution.cu")};
  launch_over(recorder, {name, name, where, {{Fragment::Kind::file, "convolution.cu", where}}}, words[0],
              {argument_of_words(words), {"x", x}, {"weight", weight}, bias, {"y", y}});
  return has_batch ? y : without_axis(y, 0);
}

}  // namespace

void multiply_into(Recorder& recorder, const View& c, const View& a, const View& b, double alpha, double beta) {
  if (!is_row_major(c) && is_row_major(transposed(c))) {
    return multiply_into(recorder, transposed(c), transposed(b), transposed(a), alpha, beta);
  }
  require(is_row_major(c), "the rows of the result overlap");
  require(a.dtype == b.dtype, "it cannot multiply {} by {}", name_of(a.dtype), name_of(b.dtype));
  const auto [left, transpose_a] = for_library(recorder, a.dtype == c.dtype ? a : dense_as(recorder, a, c.dtype));
  const auto [right, transpose_b] = for_library(recorder, b.dtype == c.dtype ? b : dense_as(recorder, b, c.dtype));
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
      {"conv1d conv2d conv3d", 7,
       [](Call call) { return convolve(call, {call[3], call[4], call[5], {}, call[6], false}); }},
      {"conv_transpose1d conv_transpose2d conv_transpose3d", 8,
       [](Call call) { return convolve(call, {call[3], call[4], call[7], call[5], call[6], true}); }},
      {"convolution", 9,
       [](Call call) { return convolve(call, {call[3], call[4], call[5], call[7], call[8], call[6].flag()}); }},
  };
}

}  // namespace kiln
