#include "verify/verifier.hpp"

#include <algorithm>
#include <random>

#include "base/text.hpp"
#include "os/memory.hpp"
#include "verify/explain.hpp"
#include "verify/generate.hpp"

namespace kiln {

VerificationPlans::VerificationPlans(const Workload& workload, bool checks) {
  const Problem& problem = workload.spec.problem;
  const auto add = [&](const PlanSpec& spec, const PlanOptions& options) {
    all.push_back(build_plan(spec, workload.instance, options, workload.request.limits));
    return all.size() - 1;
  };
  const PlanOptions in_float64{.widen_to = DType::f64, .writable_inputs = true};
  const bool generates =
      std::ranges::any_of(problem.inputs, [&](auto& input) { return !workload.supplied.contains(input.name); });
  if (problem.prepare && generates) prepare = add(*problem.prepare, {.writable_inputs = true});
  if (!checks) return;
  if (problem.reference && workload.expected.size() < problem.outputs.size())
    reference = add(*problem.reference, in_float64);
  if (problem.verify) verify = add(*problem.verify, in_float64);
}

Verifier::Verifier(const Workload& workload, const VerifyRequest& request, Builder& builder, Device& device,
                   VerifyResult& result)
    : workload_(workload),
      request_(request),
      problem_(workload.spec.problem),
      builder_(builder),
      device_(device),
      seed_(request.seed.value_or(std::random_device{}())),
      plans_(workload, request.check) {
  result.seed = seed_;
  result.input_scale = request.input_scale;
  describe_work(result);
  if (!request.check) return;

  std::vector<std::string> sources;
  if (plans_.reference) sources.emplace_back("the float64 reference");
  if (!workload.expected.empty()) sources.emplace_back("expected files");
  if (plans_.verify) sources.emplace_back("the verify plan");
  result.checked_against = join(sources, " and ");
  if (sources.empty()) result.warn("the spec has no reference, so the results are unchecked");
}

void Verifier::describe_work(VerifyResult& result) const {
  const Scope& scope = workload_.instance.scope;
  for (const Tensor& tensor : scope.tensors) {
    result.bytes += static_cast<double>(tensor.bytes());
    if (tensor.role == Role::output) result.outputs.push_back({tensor.name, tensor.dtype, tensor.shape});
  }
  if (problem_.bytes) result.bytes = problem_.bytes.number(scope);
  if (problem_.flops) result.flops = problem_.flops.number(scope);
}

std::optional<std::string> Verifier::why_no_room(int64_t resident_bytes, int64_t transient_bytes) const {
  for (const Plan& plan : plans_.all) transient_bytes = std::max(transient_bytes, GuardedProgram::footprint(plan));
  const int64_t on_device = resident_bytes + transient_bytes;
  // Inputs, outputs and a copy that is being compared; and the reference's inputs and outputs, as float64.
  int64_t in_main = 2 * GuardedProgram::footprint({.tensors = workload_.instance.scope.tensors});
  if (plans_.reference) {
    Plan widened{.tensors = plans_.all[*plans_.reference].tensors};
    widened.tensors.resize(workload_.instance.scope.tensors.size());
    in_main += GuardedProgram::footprint(widened);
  }

  const double percent = workload_.request.limits.memory_percent;
  const auto lack = [&](int64_t needed, int64_t free, std::string_view memory) -> std::optional<std::string> {
    if (static_cast<double>(needed) <= static_cast<double>(free) * percent / 100) return {};
    return kiln::format("this run needs {} of {} memory, over {}% of the {} that is free (--max-memory-percent)",
                        format_bytes(needed), memory, percent, format_bytes(free));
  };
  if (workload_.target.on_host) return lack(in_main + on_device, available_memory(), "main");
  const auto on_gpu = lack(on_device, device_.free_bytes(), "GPU");
  return on_gpu ? on_gpu : lack(in_main, available_memory(), "main");
}

bool Verifier::has_new_values() const {
  const auto is_generated = [&](const TensorSpec& input) { return !workload_.supplied.contains(input.name); };
  return request_.check && workload_.expected.empty() &&
         (std::ranges::any_of(problem_.inputs, is_generated) ||
          std::ranges::any_of(problem_.outputs, [&](auto& output) { return output.init && is_generated(output); }));
}

Verifier::InputSet Verifier::second_inputs() const {
  const bool is_new = has_new_values();
  InputSet input_set = make_input_set(is_new ? ~seed_ : seed_);
  input_set.is_later = is_new;
  return input_set;
}

Verifier::InputSet Verifier::make_input_set(uint64_t seed) const {
  const Arrays inputs = make_inputs(seed);
  return {inputs, {workload_, {program(plans_.reference), program(plans_.verify)}, builder_, device_, inputs}};
}

Arrays Verifier::make_inputs(uint64_t seed) const {
  const Scope& scope = workload_.instance.scope;
  Arrays values = workload_.supplied;
  for (const auto* tensors : {&problem_.inputs, &problem_.outputs}) {
    for (const TensorSpec& spec : *tensors) {
      if (!spec.init || values.contains(spec.name)) continue;
      values.emplace(spec.name,
                     generate(*find_named(scope.tensors, spec.name), *spec.init, scope, seed, request_.input_scale));
    }
  }
  if (!plans_.prepare) return values;

  GuardedProgram guarded(programs_[*plans_.prepare], device_, workload_.reference_limit());
  guarded.load(values);
  // Put back after every step, so that later steps see the user's values too.
  with_error_suffix("; this was while preparing the inputs",
                    [&] { guarded.run({}, Status::runtime_error, [&] { guarded.load(workload_.supplied); }); });
  Arrays prepared = guarded.read(Role::input);
  prepared.merge(guarded.read(Role::output));
  for (auto& [name, array] : values) {
    if (!workload_.supplied.contains(name)) array = prepared.at(name);
  }
  return values;
}

void Verifier::verify(GuardedProgram& guarded, InputSet& input_set, const LaunchSetup& setup,
                      VerifyResult& result) const {
  if (!request_.check) return;
  try {
    if (!result.checked_against.empty()) input_set.checker.check(guarded.read(Role::output), setup, result);
  } catch (const Error& error) {
    if (error.status != Status::wrong_result || !diagnoses_) throw;
    const auto earlier = [&] { return input_set.is_later ? first_inputs().checker.reference.expected() : Arrays{}; };
    const std::string cause = explain({workload_, guarded, setup, input_set.checker, earlier}, result);
    throw Error(error.status, error.what() + cause, error.where, error.detail);
  }
  guarded.check_inputs_unchanged();
}

}  // namespace kiln
