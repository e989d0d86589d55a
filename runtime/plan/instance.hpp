// A problem with its dims, scalars and dtype decided.
#pragma once

#include "spec/spec.hpp"
#include "spec/target.hpp"

namespace kiln {

/// The form of a file that stands for a tensor, from which dims and the dtype are inferred.
struct FileShape {
  std::string name;  ///< the tensor's
  std::string path;
  std::optional<DType> dtype;  ///< unset if it says nothing about T
  Shape shape;
};

/// What a request decides. Settings outrank files, which outrank the case, which outranks the spec's defaults.
struct InstanceOptions {
  std::vector<Named<Expression>> settings;  ///< of dims, scalars and params
  std::optional<DType> dtype;
  std::string case_name;
  std::vector<FileShape> files;
};

struct Instance {
  DType dtype = DType::f32;
  std::vector<Named<int64_t>> dims;
  std::vector<Named<double>> scalars;
  std::vector<Named<Expression>> param_settings;
  Scope scope;                         ///< its tensors are the inputs, then the outputs
  std::vector<std::string> constants;  ///< the names in the scope that only the problem's own file may see
};

Instance instantiate(const Spec& spec, const InstanceOptions& choices, const Target& target);

/// "B=8 N=128".
std::string describe_dims(const std::vector<Named<int64_t>>& dims);

Tensor resolve_tensor(const TensorSpec& spec, Role role, const Scope& scope);

}  // namespace kiln
