// The ways in which kernels misread their inputs. If the reference, on inputs altered so, gives what a kernel gave,
// that is the kernel's mistake or one that is equivalent to it.
#pragma once

#include "spec/spec.hpp"
#include "tensor/array.hpp"

namespace kiln {

struct Alteration {
  std::string kind;  ///< of the finding
  std::string text;  ///< completes "the reference with ..."
  /// Changes the tensors, or else gives one scalar another value.
  std::function<void(Arrays&)> change;
  std::optional<Named<double>> scalar;
};

struct ScalarValues {
  std::string name;
  double value;
  double usual;  ///< the spec's default
};

/// The likeliest first. Integer tensors are left alone, since they may be indices.
std::vector<Alteration> list_alterations(const Arrays& inputs, const std::vector<ScalarValues>& scalars);

}  // namespace kiln
