// PyTorch's rules for shapes, strides and types. None of this makes a step.
#pragma once

#include <span>

#include "trace/recorder.hpp"

namespace kiln {

/// A negative axis counts from the end. A tensor with no axes answers to 0 and -1.
size_t wrap_axis(int64_t axis, size_t rank);
/// The axis that an argument names. Fails if the view has none.
size_t axis_of(const View& view, const Datum& given, int64_t absent = 0);

/// `shape` with the axes from `first` through `last` replaced by `extents`.
Shape spliced(Shape shape, size_t first, size_t last, const Shape& extents);

Shape broadcast_shapes(const Shape& a, const Shape& b);
/// The shape that all the tensors among these broadcast to.
Shape broadcast_shape(std::span<const Datum> operands);
View broadcast_to(View view, const Shape& shape);

View with_axis_inserted(View view, size_t axis);
View without_axis(View view, size_t axis);
View with_axes_swapped(View view, int64_t first, int64_t second);
inline View transposed(const View& view) { return with_axes_swapped(view, -2, -1); }
View narrowed(View view, size_t axis, int64_t start, int64_t length);
/// As Python slices and indexes.
View sliced(const View& view, size_t axis, const Datum& start, const Datum& stop, const Datum& step);
View selected(const View& view, size_t axis, int64_t index);
/// It has a negative stride, so only a formula may read it.
View reversed(View view, size_t axis);

bool is_same_view(const View& a, const View& b);
/// False only if they surely share no element.
bool may_overlap(const View& a, const View& b);
/// Views of one shape along just these axes, given from the slowest, in as few axes as suit them all.
std::vector<View> with_axes_merged(const std::vector<View>& views, const std::vector<size_t>& axes);

/// The same elements in another shape, one of whose extents may be -1. Nothing if that needs a copy.
std::optional<View> view_with_shape(const View& view, Shape shape);

/// The axes from the slowest in memory to the fastest.
std::vector<size_t> axes_by_stride(const View& view);
/// A new tensor whose axes lie in memory in this order.
View allocate_in_order(Recorder& recorder, DType dtype, const Shape& shape, const std::vector<size_t>& order);
/// A new tensor that is laid out like the first operand with its shape, as PyTorch's results are.
View allocate_like(Recorder& recorder, DType dtype, const Shape& shape, std::span<const Datum> operands);

/// The type that operands are promoted to. A tensor with axes outranks one without, which outranks a number, unless the
/// lesser is of a higher kind: a float beside integers, or an integer beside truth values.
DType promoted_dtype(std::span<const Datum> operands);
inline DType floating_dtype(DType dtype) { return is_floating(dtype) ? dtype : DType::f32; }

}  // namespace kiln
