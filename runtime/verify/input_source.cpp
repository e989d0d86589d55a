#include "verify/input_source.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "verify/structured.hpp"

namespace kiln {

InputSource::InputSource(const Workload& workload, const VerifyRequest& request, const Program* prepare,
                         Builder& builder, Device& device)
    : workload_(workload), request_(request), prepare_(prepare), builder_(builder), device_(device) {
  for (const auto* tensors : {&workload.spec.problem.inputs, &workload.spec.problem.outputs}) {
    for (const TensorSpec& spec : *tensors) {
      if (!spec.init || workload.supplied.contains(spec.name)) continue;
      generated_.push_back({spec.name, find_named(workload.instance.scope.tensors, spec.name), &*spec.init});
    }
  }
}

Arrays InputSource::make(uint64_t seed, Variation variation) const {
  int64_t largest = 0;
  for (const Generated& each : generated_) largest = std::max(largest, each.tensor->count());
  Arrays values = workload_.supplied;
  for (const auto& [name, tensor, init] : generated_) {
    variation.is_main = tensor->count() > largest / 4;
    const Scope& scope = workload_.instance.scope;
    values.emplace(name, init->is_structured() ? generate_structured(*tensor, *init, scope, seed, variation, values)
                                               : generate(*tensor, *init, scope, seed, variation));
  }
  if (prepare_ == nullptr) return values;

  GuardedProgram guarded(*prepare_, device_, workload_.reference_rules());
  guarded.load(values);
  // Put back after every step, so that later steps see the user's values too.
  with_error_suffix("; this was while preparing the inputs",
                    [&] { guarded.run({}, Status::runtime_error, [&] { guarded.load(workload_.supplied); }); });
  Arrays prepared = guarded.read(Role::input);
  prepared.merge(guarded.read(Role::output));
  for (const Generated& each : generated_) values.at(each.name) = prepared.at(each.name);
  return values;
}

bool InputSource::suits_device() const {
  const auto is_plain = [&](const Generated& each) {
    const auto is_finite = [&](const Expression& number) {
      return std::isfinite(number.number(workload_.instance.scope));
    };
    return !each.init->sorted && !each.init->is_structured() && each.tensor->strides.empty() &&
           std::ranges::all_of(each.init->numbers, is_finite);
  };
  // A bundle runs where there may be no compiler.
  return !workload_.target.on_host && !workload_.bundle && request_.pattern.empty() &&
         (prepare_ == nullptr || workload_.supplied.empty()) && std::ranges::all_of(generated_, is_plain);
}

void InputSource::generate_in(GuardedProgram& guarded, uint64_t seed) {
  if (!generator_) generator_.emplace(builder_, workload_.build_options(), device_);
  for (const auto& [name, tensor, init] : generated_) {
    generator_->fill(guarded.destination(name).address, *tensor,
                     distribution_of(*tensor, *init, workload_.instance.scope, request_.input_scale), seed);
  }
}

void InputSource::reload(GuardedProgram& guarded, uint64_t seed) {
  const bool is_new = std::exchange(staged_seed_, seed) != seed;
  if (!suits_device()) {
    if (is_new) on_host_ = make(seed);
    std::erase_if(on_host_, [&](const auto& value) { return workload_.supplied.contains(value.first); });
    return guarded.load(on_host_);
  }
  if (prepare_ == nullptr) return generate_in(guarded, seed);

  if (!staging_) staging_.emplace(*prepare_, device_, workload_.reference_rules());
  if (is_new) {
    generate_in(*staging_, seed);
    staging_->reset({});
    staging_->bound().enqueue({});
  }
  for (const Generated& each : generated_) {
    const Region from = staging_->region(each.name);
    device_.copy(guarded.destination(each.name).address, from.address, from.bytes, {});
  }
}

}  // namespace kiln
