// The ways in which kernels misread their inputs. If the reference, on inputs altered so, gives what a kernel gave,
// that is the kernel's mistake or one that is equivalent to it.
#pragma once

#include "spec/spec.hpp"
#include "tensor/array.hpp"

namespace kiln {

/// In a description, it stands for a number that is yet to be fitted.
inline constexpr std::string_view unknown_number = "kiln_unknown";

struct Alteration {
  std::string kind;  ///< of the finding
  std::string text;  ///< completes "the reference with ..."
  /// Changes the tensors, or else gives one scalar another value.
  std::function<void(Arrays&, double unknown)> change;
  std::optional<Named<double>> scalar;
  std::optional<double> guess;  ///< at the unknown number, if it has one
};

struct ScalarValues {
  std::string name;
  double value;
  double usual;  ///< the spec's default
};

/// The likeliest first. Integer tensors are left alone, since they may be indices.
std::vector<Alteration> list_alterations(const Arrays& inputs, const std::vector<ScalarValues>& scalars);

}  // namespace kiln
