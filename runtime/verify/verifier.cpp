#include "verify/verifier.hpp"

#include <algorithm>
#include <random>

#include "base/text.hpp"
#include "os/memory.hpp"
#include "verify/explain.hpp"
#include "verify/sampling.hpp"
#include "verify/unusable_inputs.hpp"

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
  result.pattern = request.pattern;
  describe_work(result);
  if (!request.check) return;

  may_be_slow_ = plans_.reference && may_be_slow(workload, plans_.all[*plans_.reference], result.flops);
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

std::optional<std::string> Verifier::why_no_room(int64_t resident_bytes, int64_t transient_bytes) {
  auto reason = lack_of_room(resident_bytes, transient_bytes, true);
  if (!reason || batch_like_dims(workload_).empty() || lack_of_room(resident_bytes, transient_bytes, false))
    return reason;
  reference_lacks_room_ = reason;
  return std::nullopt;
}

std::optional<std::string> Verifier::lack_of_room(int64_t resident_bytes, int64_t transient_bytes,
                                                  bool with_reference) const {
  for (size_t i = 0; i < plans_.all.size(); ++i) {
    if (with_reference || i != plans_.reference)
      transient_bytes = std::max(transient_bytes, GuardedProgram::footprint(plans_.all[i]));
  }
  const int64_t on_device = resident_bytes + transient_bytes;
  // Inputs, outputs and a copy that is being compared; and the reference's inputs and outputs, as float64.
  int64_t in_main = 2 * GuardedProgram::footprint({.tensors = workload_.instance.scope.tensors});
  if (plans_.reference && with_reference) {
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

void Verifier::adopt(std::vector<Program> programs) {
  programs_ = std::move(programs);
  source_.emplace(workload_, request_, program(plans_.prepare), builder_, device_);
}

Verifier::InputSet Verifier::input_set(const Arrays& inputs, bool is_later) {
  return {inputs, checker_for(inputs), is_later};
}

OutputChecker Verifier::checker_for(const Arrays& inputs) {
  OutputChecker whole(workload_, {program(plans_.reference), program(plans_.verify)}, builder_, device_, inputs);
  if (!reference_lacks_room_ && !may_be_slow_) return whole;
  const bool is_decided = sampled_dims_.has_value();
  if (!is_decided) sampled_dims_ = independent_dims(whole.reference);

  const Limits& limits = workload_.request.limits;
  const double room =
      static_cast<double>(std::min(device_.free_bytes(), available_memory())) * limits.memory_percent / 100;
  std::shared_ptr<const Sample> sample;
  if (!sampled_dims_->empty())
    attempt([&] {
      sample = draw_sample(whole.reference, *sampled_dims_, static_cast<int64_t>(room / 4), seed_ + samples_drawn_++);
    });
  if (!sample && reference_lacks_room_) {
    reject({workload_.spec.path}, "{}, and no dim has independent entries that a sample could be taken of",
           *reference_lacks_room_);
  }
  if (!sample) return whole;
  const Arrays part = sample->subset.take(inputs);
  OutputChecker sampled(sample, builder_, device_, part);
  if (is_decided || reference_lacks_room_) return sampled;

  const Stopwatch watch;
  attempt([&] { std::ignore = sampled.reference.outputs_for(part); });
  if (watch.seconds() * scale_of(*sample, workload_) > limits.reference_seconds / 10) return sampled;
  may_be_slow_ = false;
  sampled_dims_.reset();
  return whole;
}

void Verifier::verify(GuardedProgram& guarded, InputSet& input_set, const LaunchSetup& setup, VerifyResult& result) {
  if (!request_.check) return;
  OutputChecker& checker = input_set.checker;
  try {
    if (!result.checked_against.empty()) {
      const Arrays outputs = guarded.read(Role::output);
      checker.check(checker.sample ? checker.sample->subset.take(outputs) : outputs, setup, result);
      for (const TensorSpec& spec : problem_.outputs) {
        if (checker.sample) check_written(spec, outputs.at(spec.name));
      }
    }
  } catch (const Error& error) {
    if (error.status != Status::wrong_result || !diagnoses_ || checker.failures().empty()) throw;
    const auto earlier = [&] { return input_set.is_later ? first_inputs().checker.reference.expected() : Arrays{}; };
    throw error.with_message(explain({guarded, setup, checker, earlier}, result));
  }
  guarded.check_inputs_unchanged();
}

std::optional<std::string> Verifier::why_unusable(InputSet& input_set, bool raised_error, VerifyResult& result) const {
  const auto ordinary_inputs = [&] {
    const Arrays inputs = source_->make(seed_, {});
    return input_set.checker.sample ? input_set.checker.sample->subset.take(inputs) : inputs;
  };
  return kiln::why_unusable({input_set.checker, raised_error, ordinary_inputs}, result);
}

}  // namespace kiln
