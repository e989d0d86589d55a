// The library steps that a plan can hold. docs/development.md has the recipe for another.
#pragma once

#include <initializer_list>
#include <variant>
#include "ops/cholesky.hpp"
#include "ops/fft.hpp"
#include "ops/gemm.hpp"
#include "ops/linear.hpp"
#include "ops/triangular_solve.hpp"

namespace kiln {

/// The one list of ops. Each has a `name`, its `forms()` in a spec, and the `tensors()` that a call uses.
using LibraryCall = std::variant<Gemm, Cholesky, TriangularSolve, Linear, Fft>;

/// The forms of all ops.
const std::vector<StepForm>& library_step_forms();
std::string_view name_of(const LibraryCall& call);
std::vector<size_t> tensors_of(const LibraryCall& call);

/// What the planner offers to a StepForm's `emit_calls`: the step's arguments, evaluated, and a place for its calls.
class StepContext {
 public:
  [[nodiscard]] virtual std::string_view name() const = 0;
  /// Fails unless the key's value is a matrix, or a batch of them, in one of these dtypes.
  [[nodiscard]] virtual MatrixOperand matrix(std::string_view key, std::initializer_list<DType> dtypes) const = 0;
  [[nodiscard]] virtual double number(std::string_view key, double absent) const = 0;
  [[nodiscard]] bool flag(std::string_view key) const { return number(key, 0) != 0; }
  [[nodiscard]] virtual std::string_view word(std::string_view key) const = 0;

  /// A dense i32 view that starts as zeros. A call that leaves an entry nonzero fails the launch with `message`, in
  /// which "{index}" and "{value}" stand for that entry's.
  virtual View add_error_flags(const Shape& shape, std::string message) = 0;
  virtual void emit(const LibraryCall& call) = 0;

 protected:
  ~StepContext() = default;
};

}  // namespace kiln
