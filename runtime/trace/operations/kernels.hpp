// The steps that tensor operations come down to. Shapes and strides are arguments, so one binary serves every size.
//
// A formula is a C++ expression in `a`, `b`, `c` and so on, which are the operands' elements, converted to the type
// `C`. An operand is a number, a tensor that broadcasts, or an `index_operand`.
#pragma once

#include "trace/recorder.hpp"

namespace kiln {

/// An operand that needs no memory: its value at a point is the point's dot product with `strides`.
View index_operand(Shape shape, Shape strides);

/// Sets each element of `out` to a formula, which is computed in the precision of `dtype`.
void map_into(Recorder& recorder, const View& out, std::string_view formula, std::vector<Datum> operands, DType dtype);
/// The same into a new tensor, with the operands' promoted dtype.
View mapped(Recorder& recorder, std::string_view formula, const std::vector<Datum>& operands);

/// Sets `to` from a tensor or a number.
void assign(Recorder& recorder, const View& to, const Datum& from);
/// Sets a dense view to these bytes.
void upload(Recorder& recorder, const View& to, std::string_view bytes);
/// The view itself if it is dense and has this dtype, or else such a copy.
View dense_as(Recorder& recorder, const View& view, DType dtype);

struct Reduction {
  std::string_view combine;  ///< of `x` and `y`, which are each a kiln::Partial
  std::optional<int> of_none;
  bool gives_place = false;

  static const Reduction sum, product, largest, smallest, place_of_largest, place_of_smallest;
};

/// Combines a formula's values along the axes where `out` has an extent of 1, and stores `finish`, which is a formula
/// in `a`, the combined value, and `b`, the number `last_operand`.
void reduce_into(Recorder& recorder, const View& out, const Reduction& reduction, std::string_view formula,
                 const std::vector<Datum>& operands, DType dtype, std::string_view finish = "a",
                 double last_operand = 0);

/// The running values along an axis of a formula in `a`, the value so far, and `b`, the next element.
void scan_into(Recorder& recorder, const View& out, const View& in, size_t axis, std::string_view formula);

/// Launches a kernel that loops over this many points.
void launch_over(Recorder& recorder, KernelSource source, int64_t points, std::vector<Argument> arguments);
Argument argument_of_words(const std::vector<int64_t>& words);

}  // namespace kiln
