#pragma once

#include <functional>
#include <string>
#include "base/format.hpp"
#include "tensor/view.hpp"

namespace kiln {

/// Equally spaced row-major matrices. The offset and strides count elements; a batch stride of 0 shares one matrix.
struct Matrices {
  size_t tensor = 0;
  int64_t offset = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t batch_stride = 0;
};

/// A library step's operand: a view whose last two axes are a matrix, and whose other axes are a batch.
struct MatrixOperand {
  View view;
  std::string text;  ///< as written, for messages

  [[nodiscard]] int64_t rows() const { return view.shape[view.shape.size() - 2]; }
  [[nodiscard]] int64_t columns() const { return view.shape.back(); }
  [[nodiscard]] Shape batch() const { return {view.shape.begin(), view.shape.end() - 2}; }
  [[nodiscard]] std::string describe() const { return kiln::format("'{}' {}", text, to_string(view.shape)); }
};

void require_square(const MatrixOperand& matrix);

/// Calls `emit(count, matrices)` for each equally spaced run in the batch of the last operand, which is the result.
/// `matrices` has an entry for each operand. There is one run, unless slicing or sharing leaves the batch uneven.
/// Batches broadcast as in NumPy, and an empty result has no run. Fails if the dtypes differ, or if an operand overlaps
/// the result; an op that may work in place leaves that operand out when it is the result.
void for_each_run(const std::vector<MatrixOperand>& operands,
                  const std::function<void(int64_t, const std::vector<Matrices>&)>& emit);

}  // namespace kiln
