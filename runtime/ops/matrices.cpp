#include "ops/matrices.hpp"
#include "base/error.hpp"

namespace kiln {

namespace {

/// The operand's strides along the result's batch axes: 0 along those where it is shared, as NumPy broadcasts.
Shape batch_strides(const MatrixOperand& input, const MatrixOperand& result) {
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

}  // namespace

void require_square(const MatrixOperand& matrix) {
  if (matrix.rows() != matrix.columns()) reject({}, "{} is not square", matrix.describe());
}

void for_each_run(const std::vector<MatrixOperand>& operands,
                  const std::function<void(int64_t, const std::vector<Matrices>&)>& emit) {
  const MatrixOperand& result = operands.back();
  std::vector<Shape> strides;
  std::vector<Matrices> first;
  for (const MatrixOperand& each : operands) {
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

}  // namespace kiln
