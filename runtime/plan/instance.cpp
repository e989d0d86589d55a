#include "plan/instance.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "tensor/element.hpp"
#include "tensor/strided.hpp"

namespace kiln {
namespace {

const TensorSpec& spec_of(const Problem& problem, const FileShape& file) {
  const TensorSpec* input = find_named(problem.inputs, file.name);
  return input != nullptr ? *input : *find_named(problem.outputs, file.name);
}

DType choose_dtype(const Spec& spec, const InstanceOptions& choices, const CaseSpec& chosen_case) {
  const std::vector<DType>& allowed = spec.problem.dtypes;
  const auto is_allowed = [&](DType dtype) { return std::ranges::count(allowed, dtype) > 0; };
  if (const auto asked = choices.dtype ? choices.dtype : chosen_case.dtype) {
    if (is_allowed(*asked)) return *asked;
    std::vector<std::string> names(allowed.size());
    std::ranges::transform(allowed, names.begin(), [](DType dtype) { return name_of(dtype); });
    reject({spec.path}, "{} has no dtype {}; choose from {}", spec.name, name_of(*asked), join(names));
  }
  for (const FileShape& file : choices.files) {
    const Expression& declared = spec_of(spec.problem, file).dtype;
    if ((!declared || declared.text() == "T") && file.dtype && is_allowed(*file.dtype)) return *file.dtype;
  }
  return allowed.front();
}

/// Gives each dim its value, following the dims that it is written in terms of.
class DimResolver {
 public:
  DimResolver(const Problem& problem, const InstanceOptions& choices, const CaseSpec& chosen_case, Scope& scope)
      : problem_(problem), choices_(choices), case_(chosen_case), scope_(scope) {}

  int64_t resolve(const DimSpec& dim) {
    if (const auto known = scope_.values.find(dim.name); known != scope_.values.end()) return to_integer(known->second);
    if (!started_.insert(dim.name).second) reject(dim.value.where(), "the dim '{}' depends on itself", dim.name);

    const auto* setting = find_named(choices_.settings, dim.name);
    std::optional<int64_t> asked = setting != nullptr ? value_of(setting->value) : from_files(dim);
    if (const auto* in_case = find_named(case_.values, dim.name); !asked && in_case != nullptr) {
      asked = value_of(in_case->value);
    }
    const int64_t value = asked && dim.kind == DimSpec::Kind::free ? *asked : value_of(dim.value);
    if (asked && *asked != value) {
      reject(dim.value.where(), "{} cannot be {}: it is {} {}", dim.name, *asked,
             dim.kind == DimSpec::Kind::fixed ? "fixed at" : "derived as " + dim.value.text() + " =", value);
    }
    scope_.values[dim.name] = value;
    return value;
  }

 private:
  int64_t value_of(const Expression& expression) {
    for (const std::string& name : expression.names()) {
      if (const DimSpec* other = find_named(problem_.dims, name)) resolve(*other);
    }
    return expression.integer(scope_);
  }

  /// The first extent that a file gives for this dim alone. Every extent is checked once all dims are known.
  [[nodiscard]] std::optional<int64_t> from_files(const DimSpec& dim) const {
    for (const FileShape& file : choices_.files) {
      const std::vector<Expression>& shape = spec_of(problem_, file).shape;
      for (size_t axis = 0; axis < shape.size() && shape.size() == file.shape.size(); ++axis) {
        if (shape[axis].text() == dim.name) return file.shape[axis];
      }
    }
    return std::nullopt;
  }

  const Problem& problem_;
  const InstanceOptions& choices_;
  const CaseSpec& case_;
  Scope& scope_;
  std::set<std::string> started_;
};

void check_dim(const DimSpec& dim, int64_t value, const Scope& scope) {
  if (value < 0) reject(dim.value.where(), "{} is {}, and a dim cannot be negative", dim.name, value);
  if (dim.range) {
    const int64_t low = dim.range->low.integer(scope);
    const int64_t high = dim.range->high.integer(scope);
    if (value < low || value > high) {
      reject(dim.range->low.where(), "{} is {}, outside its range [{}, {}]", dim.name, value, low, high);
    }
  }
  if (dim.multiple_of) {
    const int64_t unit = dim.multiple_of.integer(scope);
    if (unit < 1) reject(dim.multiple_of.where(), "'multiple_of' must be positive, not {}", unit);
    if (value % unit != 0) reject(dim.multiple_of.where(), "{} is {}, not a multiple of {}", dim.name, value, unit);
  }
}

/// " (N = 3, M = 5)", for the names that the expressions read.
std::string values_in(const std::vector<Expression>& expressions, const Scope& scope) {
  std::vector<std::string> values;
  for (const Expression& expression : expressions) {
    for (const std::string& name : expression.names()) {
      const auto found = scope.values.find(name);
      if (found == scope.values.end()) continue;
      const std::string text = kiln::format("{} = {}", name, to_source(found->second));
      if (std::ranges::count(values, text) == 0) values.push_back(text);
    }
  }
  return values.empty() ? "" : kiln::format(" ({})", join(values));
}

void check_file(const FileShape& file, const TensorSpec& declared, const Scope& scope) {
  if (find_named(scope.tensors, file.name)->shape == file.shape) return;
  std::vector<std::string> extents;
  for (const Expression& extent : declared.shape) extents.push_back(extent.text());
  reject({file.path}, "the file has shape {}, but '{}' is [{}]{}", to_string(file.shape), file.name, join(extents),
         declared.shape.size() == file.shape.size() ? values_in(declared.shape, scope) : "");
}

void set_strides(Tensor& tensor, const std::vector<Expression>& strides, const Scope& scope) {
  for (const Expression& stride : strides) tensor.strides.push_back(stride.integer(scope));
  if (std::ranges::min(tensor.strides) < 0) reject({}, "'{}' has a negative stride", tensor.name);
  byte_count(DType::f64, {span_of(tensor.shape, tensor.strides)});
  if (!is_free_of_overlap(tensor.shape, tensor.strides)) {
    reject({}, "with shape {} and strides {}, elements of '{}' overlap", to_string(tensor.shape),
           to_string(tensor.strides), tensor.name);
  }
  if (tensor.strides == dense_strides(tensor.shape)) tensor.strides.clear();
}

double resolve_scalar(const ScalarSpec& scalar, const InstanceOptions& choices, const CaseSpec& chosen_case,
                      Instance& instance) {
  const auto* given = find_named(choices.settings, scalar.name);
  if (given == nullptr) given = find_named(chosen_case.values, scalar.name);
  const Expression& expression = given != nullptr ? given->value : scalar.value;
  const double value = expression.number(instance.scope);
  const DType real = real_of(instance.dtype);
  if (!holds(real, value)) reject(expression.where(), "{} is {}, too large for {}", scalar.name, value, name_of(real));
  // Rounded here, so that the reference starts from the very value that the variant gets.
  instance.scope.values[scalar.name] = real == DType::f32 ? static_cast<float>(value) : value;
  return value;
}

}  // namespace

std::string describe_dims(const std::vector<Named<int64_t>>& dims) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : dims) parts.push_back(kiln::format("{}={}", name, value));
  return join(parts, " ");
}

Tensor resolve_tensor(const TensorSpec& spec, Role role, const Scope& scope) {
  const Value dtype = spec.dtype ? spec.dtype.value(scope) : scope.values.at("T");
  if (!std::holds_alternative<DType>(dtype)) reject(spec.where, "the dtype of '{}' is a number, not a type", spec.name);
  Tensor tensor{.name = spec.name, .dtype = std::get<DType>(dtype), .role = role};
  for (const Expression& extent : spec.shape) {
    if (tensor.shape.emplace_back(extent.integer(scope)) < 0) {
      reject(extent.where(), "'{}' has a negative extent: {} is {}", spec.name, extent.text(), tensor.shape.back());
    }
  }
  // As float64, which the reference makes of it.
  with_location(spec.where, [&] { return byte_count(DType::f64, tensor.shape); });
  if (!spec.strides.empty()) with_location(spec.where, [&] { set_strides(tensor, spec.strides, scope); });
  return tensor;
}

Instance instantiate(const Spec& spec, const InstanceOptions& choices, const Target& target) {
  const Problem& problem = spec.problem;
  const CaseSpec no_case;
  const auto place = spec.case_places.find(choices.case_name);
  const CaseSpec* chosen_case = place != spec.case_places.end() ? &spec.cases[place->second] : &no_case;
  if (chosen_case == &no_case && !choices.case_name.empty()) {
    reject({spec.path}, "unknown case '{}'{}", choices.case_name, suggestion(choices.case_name, names_of(spec.cases)));
  }

  Instance instance{.dtype = choose_dtype(spec, choices, *chosen_case)};
  Scope& scope = instance.scope;
  scope.values = {
      {"T", instance.dtype},          {"real", real_of(instance.dtype)}, {"sm_count", int64_t{target.sm_count}},
      {"arch", int64_t{target.arch}}, {"max_shared", target.max_shared}, {"on_host", int64_t{target.on_host}}};

  for (const auto& [name, expression] : problem.constants) scope.values[name] = expression.value(scope);
  instance.constants = names_of(problem.constants);

  DimResolver resolver(problem, choices, *chosen_case, scope);
  for (const DimSpec& dim : problem.dims) instance.dims.push_back({dim.name, resolver.resolve(dim)});
  for (const DimSpec& dim : problem.dims) check_dim(dim, resolver.resolve(dim), scope);
  for (const ScalarSpec& scalar : problem.scalars) {
    instance.scalars.push_back({scalar.name, resolve_scalar(scalar, choices, *chosen_case, instance)});
  }
  for (const Expression& constraint : problem.constraints) {
    if (constraint.holds(scope)) continue;
    reject(constraint.where(), "the constraint '{}' does not hold{}", constraint.text(),
           values_in({constraint}, scope));
  }

  for (const TensorSpec& input : problem.inputs) scope.tensors.push_back(resolve_tensor(input, Role::input, scope));
  for (const TensorSpec& output : problem.outputs) scope.tensors.push_back(resolve_tensor(output, Role::output, scope));
  for (const FileShape& file : choices.files) check_file(file, spec_of(problem, file), scope);

  for (const auto& setting : choices.settings) {
    const bool taken =
        find_named(problem.dims, setting.name) != nullptr || find_named(problem.scalars, setting.name) != nullptr;
    if (!taken) instance.param_settings.push_back(setting);
  }
  return instance;
}

}  // namespace kiln
