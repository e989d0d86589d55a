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

/// Whether the first matrices of two batches share an element. With unequal row strides, it looks only at their starts.
bool overlap(const Matrices& a, const Matrices& b) {
  if (a.tensor != b.tensor || a.rows * a.columns == 0 || b.rows * b.columns == 0) return false;
  if (a.offset > b.offset) return overlap(b, a);
  if (a.rows == 1) return b.offset < a.offset + a.columns;
  if (b.rows > 1 && a.row_stride != b.row_stride) return a.offset == b.offset;
  // Where b starts among a's rows. If it is left of a, it seems to start at the end of the row before.
  const int64_t row = (b.offset - a.offset) / a.row_stride;
  const int64_t column = (b.offset - a.offset) % a.row_stride;
  return (row < a.rows && column < a.columns) || (row + 1 < a.rows && column + b.columns > a.row_stride);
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
  }
  if (element_count(result.view.shape) == 0) return;
  for (size_t i = 0; i + 1 < operands.size(); ++i) {
    if (overlap(first[i], first.back())) reject({}, "'{}' overlaps the result '{}'", operands[i].text, result.text);
  }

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
