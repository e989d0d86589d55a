// The steps that tensor operations come down to. loop.hpp says what a formula is. Its operands are `a`, `b` and so on,
// in order, and each is a number, a tensor that broadcasts, or an `index_operand`.
#pragma once

#include "trace/operations/generate.hpp"

namespace kiln {

/// An operand whose value at a point is `offset` plus the point's dot product with `strides`.
View index_operand(Shape shape, Shape strides, int64_t offset = 0);
/// One that counts along an axis of this shape.
View index_along(const Shape& shape, size_t axis);

/// Sets each element of `out` to a formula, which is computed in the precision of `dtype`.
void map_into(Recorder& recorder, const View& out, std::string_view formula, std::vector<Datum> operands, DType dtype);
/// The same into a new tensor, with the operands' promoted dtype.
View mapped(Recorder& recorder, std::string_view formula, const std::vector<Datum>& operands);
/// The same into a new dense tensor.
View mapped(Recorder& recorder, DType dtype, const Shape& shape, std::string_view formula,
            const std::vector<Datum>& operands);

/// Runs a statement at each point of `out`, which may write anywhere in that tensor, counting from `out_ptr`.
void scatter_into(Recorder& recorder, const View& out, std::string_view statement, const std::vector<Datum>& operands);

/// Sets `to` from a tensor or a number.
void assign(Recorder& recorder, const View& to, const Datum& from);
/// Sets a dense view to these bytes.
void upload(Recorder& recorder, const View& to, std::string_view bytes);
/// The view itself if it is dense and has this dtype, or else such a copy.
View dense_as(Recorder& recorder, const View& view, DType dtype);
/// The same elements in another shape: a view if that can be, and else a copy.
View reshaped(Recorder& recorder, const View& view, const Shape& shape);

/// Makes the passes along the reduced axes of the operands' shape, and sets `out` to `formula`. Along those axes `out`
/// has either the whole extent or 1. In all these formulas, `n` is the length of a row.
void reduce_into(Recorder& recorder, const View& out, const std::vector<bool>& is_reduced,
                 const std::vector<Pass>& passes, std::string_view formula, const std::vector<Datum>& operands,
                 DType dtype);

/// The running reduction along an axis, in a new tensor.
View scanned(Recorder& recorder, const View& in, size_t axis, const Reduction& reduction, DType dtype);

/// Launches a kernel with a thread for each of this many points.
void launch_over(Recorder& recorder, KernelSource source, int64_t points, std::vector<Argument> arguments);

}  // namespace kiln
