#include "verify/verifier.hpp"

#include <algorithm>
#include <random>

#include "base/text.hpp"
#include "os/memory.hpp"
#include "verify/explain.hpp"
#include "verify/sampling.hpp"

namespace kiln {

VerificationPlans::VerificationPlans(const Workload& workload, bool checks) {
  const Problem& problem = workload.spec.problem;
  const auto add = [&](const PlanSpec& spec, const PlanOptions& options) {
    all.push_back(workload.plan(spec, options));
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
  if (source_->can_vary()) whole.other_inputs = [this](int64_t draw) { return source_->make(mix(seed_) + draw); };
  if (!reference_lacks_room_ && !may_be_slow_) return whole;
  const bool is_decided = sampled_dims_.has_value();
  if (!is_decided)
    sampled_dims_ = independent_dims(whole.reference, [&](const Subset& part) { return part.take(inputs); });

  const Limits& limits = workload_.request.limits;
  const double room =
      static_cast<double>(std::min(device_.free_bytes(), available_memory())) * limits.memory_percent / 100;
  std::shared_ptr<const Sample> sample;
  if (!sampled_dims_->empty())
    attempt([&] {
      sample = draw_sample(whole.reference, *sampled_dims_, static_cast<int64_t>(room / 4), 1 << 16,
                           seed_ + samples_drawn_++);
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

std::optional<Verifier::InputSet> Verifier::inputs_on_device(GuardedProgram& guarded) {
  // Each entry is a transfer of its own.
  constexpr int64_t most_entries = 64;
  constexpr int64_t most_bytes = int64_t{1} << 30;
  const auto is_dense = [](const Tensor& tensor) { return tensor.strides.empty(); };
  if (!plans_.reference || !source_->suits_device() || !workload_.supplied.empty() ||
      batch_like_dims(workload_).empty() || !std::ranges::all_of(workload_.instance.scope.tensors, is_dense))
    return std::nullopt;
  source_->reload(guarded, seed_);
  source_->release();
  const TakeInputs take = [&](const Subset& subset) {
    Arrays parts;
    for (const std::string& name : source_->generated()) {
      parts.emplace(name, take_from_device(subset, *find_named(guarded.plan().tensors, name), device_,
                                           guarded.destination(name).address));
    }
    return parts;
  };
  const Reference whole(workload_, program(plans_.reference), builder_, device_, {});
  const std::vector<std::string> dims = independent_dims(whole, take);
  std::shared_ptr<const Sample> sample;
  if (!dims.empty()) attempt([&] { sample = draw_sample(whole, dims, most_bytes, most_entries, seed_); });
  if (!sample) return std::nullopt;
  return InputSet{.checker = {sample, builder_, device_, take(sample->subset)}, .stays_on_device = true};
}

Arrays Verifier::outputs_to_check(GuardedProgram& guarded, const InputSet& input_set) const {
  const Sample* sample = input_set.checker.sample.get();
  if (sample == nullptr) return guarded.read(Role::output);
  if (!input_set.stays_on_device) {
    const Arrays outputs = guarded.read(Role::output);
    for (const TensorSpec& spec : problem_.outputs) check_written(spec, outputs.at(spec.name));
    return sample->subset.take(outputs);
  }
  Arrays parts;
  for (const TensorSpec& spec : problem_.outputs) {
    parts.emplace(spec.name, take_from_device(sample->subset, *find_named(guarded.plan().tensors, spec.name), device_,
                                              guarded.region(spec.name).address));
  }
  return parts;
}

void Verifier::verify(GuardedProgram& guarded, InputSet& input_set, const LaunchSetup& setup, VerifyResult& result) {
  if (!request_.check) return;
  OutputChecker& checker = input_set.checker;
  Arrays outputs;
  try {
    if (!result.checked_against.empty()) checker.check(outputs = outputs_to_check(guarded, input_set), setup, result);
  } catch (const Error& error) {
    if (error.status != Status::wrong_result || checker.failures().empty()) throw;
    if (before_diagnosis) before_diagnosis(guarded, input_set);
    if (!diagnoses_) throw;
    Arrays earlier;
    if (input_set.is_later && !checker.sample) attempt([&] { earlier = first_inputs().checker.reference.expected(); });
    throw error.with_message(explain({guarded, setup, checker, outputs, *source_, result}, earlier));
  }
  if (!input_set.stays_on_device) guarded.check_inputs_unchanged();
}

Arrays Verifier::ordinary_inputs(const InputSet& input_set) const {
  const Arrays inputs = source_->make(seed_, {});
  return input_set.checker.sample ? input_set.checker.sample->subset.take(inputs) : inputs;
}

}  // namespace kiln
