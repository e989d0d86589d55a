// PyTorch's tensor operations, as a launcher may call them. Each is a row in one of these files' tables, which gives it
// a method, a function and an `_out` form in the launcher's header. docs/development.md has the recipe for another.
#pragma once

#include "trace/recorder.hpp"

namespace kiln {

enum class MemoryFormat { contiguous, preserve, channels_last, channels_last_3d };

/// One call of an operation. A method's tensor is the first argument.
struct TensorCall {
  Recorder& recorder;
  Datum arguments;  ///< without the options, wherever they stood
  std::optional<DType> dtype;
  std::optional<MemoryFormat> format;
  std::optional<View> out;  ///< where the result is wanted. It is copied there, unless the operation writes it itself.

  const Datum& operator[](size_t i) const { return arguments[i]; }
  [[nodiscard]] const View& self() const { return arguments[0].tensor(); }
  /// Records another operation, as a part of this one.
  Datum run(std::string_view name,
            std::vector<Datum> operands) const;  // NOLINT(modernize-use-nodiscard): some work in place
};

struct TensorOperation {
  enum class Form {
    function,  // gives a new tensor or a view
    in_place,  // the same, and `name_` writes the result to the first argument
    view,      // `name_` makes the first argument that view
    method,    // exists only as `name_`
    pair,
    list,
    declared,  // by hand in kiln_tensor.h, since its overloads or its method take other arguments
  };

  std::string_view names;  ///< separated by spaces
  size_t most_arguments;
  std::function<Datum(const TensorCall&)> record;
  Form form = Form::function;
};

using TensorOperations = std::vector<TensorOperation>;

TensorOperations view_operations();
TensorOperations factory_operations();
TensorOperations pointwise_operations();
TensorOperations reduction_operations();
TensorOperations matrix_operations();
TensorOperations copy_operations();
TensorOperations indexing_operations();
TensorOperations sorting_operations();
TensorOperations window_operations();
TensorOperations contraction_operations();
TensorOperations fourier_operations();
/// What takes the place of all those when an argument is complex.
TensorOperations complex_operations();
void assign_complex(Recorder& recorder, const Datum& to, const Datum& from);

/// Records an operation by its name, which may end in `_` or `_out`.
Datum record_operation(Recorder& recorder, std::string_view name, std::vector<Datum> arguments);

/// The text of kiln_operations.h, which declares them all to a launcher.
std::string operations_header();

}  // namespace kiln
