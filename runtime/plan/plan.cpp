#include "plan/plan.hpp"

#include "base/pack.hpp"
#include "base/text.hpp"
#include "plan/planner.hpp"

namespace kiln {
namespace {

void widen(Tensor& tensor, std::optional<DType> to) {
  if (to && is_floating(tensor.dtype) && size_of(tensor.dtype) < size_of(*to)) tensor.dtype = *to;
}

}  // namespace

Scope scope_with(const PlanSpec& plan, const Instance& instance, const std::vector<Named<Value>>& params) {
  Scope scope = instance.scope;
  for (const std::string& name : instance.constants) scope.values.erase(name);
  for (const auto& [name, expression] : plan.constants) scope.values[name] = expression.value(scope);
  for (const auto& [name, value] : params) scope.values[name] = value;
  return scope;
}

Planner::Planner(const PlanSpec& spec, const Instance& instance, const PlanOptions& options, const Limits& limits)
    : spec_(spec),
      instance_(instance),
      options_(options),
      limits_(limits),
      scope_(scope_with(spec, instance, options.params)) {
  if (options.widen_to) scope_.values["T"] = scope_.values["real"] = *options.widen_to;
  for (const TensorSpec& temp : spec.temps) scope_.tensors.push_back(resolve_tensor(temp, Role::temp, scope_));
  for (Tensor& tensor : scope_.tensors) widen(tensor, options.widen_to);
}

Plan Planner::finish() && {
  add_steps(spec_.steps);
  for (const auto& [name, message] : spec_.errors) {
    const View flags = whole_view(find_named(scope_.tensors, name) - scope_.tensors.data(), scope_);
    if (is_floating(flags.dtype)) reject(message.where, "'{}' raises errors, so give it an integer dtype", name);
    if (!flags.is_dense()) reject(message.where, "'{}' raises errors, so it cannot have strides", name);
    const std::string place = contains(message.text, "{index}") ? "" : " at index {index} (" + name + " is {value})";
    plan_.errors.push_back({flags, message.text + place, message.where});
  }
  plan_.tensors = std::move(scope_.tensors);
  return std::move(plan_);
}

void Planner::add_steps(const std::vector<StepSpec>& steps) {
  for (const StepSpec& step : steps) {
    step_ = &step;
    if (!std::holds_alternative<LoopSpec>(step.action)) count_step();
    if (!step.when.holds(scope_)) continue;
    with_location(step.where, [&] { std::visit([&](const auto& action) { add(action); }, step.action); });
  }
}

void Planner::add(const LoopSpec& loop) {
  const size_t given = loop.range.size();
  const int64_t start = given > 1 ? loop.range[0].integer(scope_) : 0;
  const int64_t stop = loop.range[given > 1 ? 1 : 0].integer(scope_);
  const int64_t stride = given > 2 ? loop.range[2].integer(scope_) : 1;
  if (stride == 0) reject(loop.range[2].where(), "a loop's step cannot be 0");

  for (int64_t value = start; stride > 0 ? value < stop : value > stop;) {
    scope_.values[loop.variable] = value;
    for (const auto& [name, expression] : loop.lets) scope_.values[name] = expression.value(scope_);
    const int64_t before = steps_seen_;
    add_steps(loop.steps);
    // An iteration that adds nothing still takes time.
    if (steps_seen_ == before) count_step();
    if (__builtin_add_overflow(value, stride, &value)) break;
  }
  scope_.values.erase(loop.variable);
  for (const auto& let : loop.lets) scope_.values.erase(let.name);
}

void Planner::count_step() {
  if (++steps_seen_ > limits_.steps) {
    reject(step_->where, "the plan unrolls to more than {} steps (--max-steps)", limits_.steps);
  }
}

size_t Planner::intern(KernelSource source) {
  Packer key;
  key(source.name, source.interface);
  for (const auto& define : source.defines) key(define.value);
  const auto [entry, fresh] = kernel_indices_.emplace(std::pair{step_, key.bytes}, plan_.kernels.size());
  if (fresh) plan_.kernels.push_back(std::move(source));
  if (std::ssize(plan_.kernels) > limits_.kernels) {
    reject(step_->where,
           "the plan needs more than {} different kernels (--max-kernels), the last being {}; pass what changes in a "
           "loop in 'args', and not as a template argument or a define",
           limits_.kernels, plan_.kernels.back().name);
  }
  return entry->second;
}

View Planner::view_of(const Expression& expression) const {
  return expression.with_context([&] { return evaluate_view(expression.root(), scope_); });
}

bool Planner::is_writable(size_t tensor) const {
  return options_.writable_inputs || scope_.tensors[tensor].role != Role::input;
}

void Planner::require_writable(size_t tensor) const {
  if (is_writable(tensor)) return;
  reject({}, "this step writes the input '{}'; copy it to a temp first", scope_.tensors[tensor].name);
}

std::string identity_of(const KernelSource& source) {
  const std::string_view file = source.where.file;
  Packer identity;
  identity(file.substr(file.rfind('/') + 1), source.where.line, source.name, source.symbols);
  for (const auto& define : source.defines) identity(define.value);
  for (const Fragment& fragment : source.fragments) {
    if (fragment.kind != Fragment::Kind::generated) identity(fragment.text);
  }
  for (const std::string& declaration : source.interface) identity(declaration);
  return std::move(identity.bytes);
}

Plan build_plan(const PlanSpec& spec, const Instance& instance, const PlanOptions& options, const Limits& limits) {
  return Planner(spec, instance, options, limits).finish();
}

std::vector<Named<Value>> resolve_params(const VariantSpec& variant, const Instance& instance,
                                         const std::vector<Named<Expression>>& settings) {
  Scope scope = scope_with(variant.plan, instance, {});
  std::vector<Named<Value>> params;
  for (const auto& param : variant.params) {
    const auto* setting = find_named(settings, param.name);
    params.push_back({param.name, (setting != nullptr ? *setting : param).value.value(scope)});
    scope.values[param.name] = params.back().value;
  }
  return params;
}

bool applies(const VariantSpec& variant, const Instance& instance, const std::vector<Named<Value>>& params) {
  return variant.when.holds(scope_with(variant.plan, instance, params));
}

bool is_preferred(const VariantSpec& variant, const Instance& instance, const std::vector<Named<Value>>& params) {
  return variant.prefer.holds(scope_with(variant.plan, instance, params));
}

}  // namespace kiln
