#include "verify/diagnosis/experiment.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "tensor/element.hpp"

namespace kiln {

bool Observation::passes() const {
  return std::ranges::all_of(
      outputs, [](const Output& output) { return compare(output.got, output.expected, output.bound).wrong == 0; });
}

std::optional<Arrays> Experiment::launch(const Arrays& inputs, const LaunchSetup& how) const {
  std::optional<Arrays> made;
  if (!can_launch()) return made;
  attempt([&] {
    guarded.load(inputs);
    guarded.run(how);
    made = guarded.read(Role::output);
  });
  return made;
}

Observation Experiment::first() const {
  Observation seen{inputs(), {{failure().output, failure().got, failure().expected, {failure().bound}}}};
  for (const auto& [name, expected] : checker.reference.expected()) {
    if (name != failure().output && checker.reference.computes(name))
      seen.outputs.push_back({name, outputs.at(name), expected, checker.plain_bound(name)});
  }
  return seen;
}

std::optional<Observation> Experiment::observe(const Arrays& inputs) const {
  const std::optional<Arrays> got = launch(inputs, setup);
  Arrays expected;
  if (!got || attempt([&] { expected = checker.reference.outputs_for(inputs); })) return std::nullopt;
  Observation seen = first();
  seen.inputs = inputs;
  for (Observation::Output& output : seen.outputs) {
    const TensorSpec& spec = *find_named(workload().spec.problem.outputs, output.name);
    output.got = got->at(output.name);
    output.expected = expected.at(output.name);
    const Summary summary = summarise(output.expected);
    if (summary.nan_count > 0 && !spec.equal_nan) return std::nullopt;
    output.bound = bound_for(workload(), spec, output.expected, summary, inputs);
  }
  return seen;
}

std::optional<Observation> Experiment::observe_new(uint64_t number, const Variation& variation) const {
  Arrays drawn;
  if (!can_launch() || !source.can_vary() ||
      attempt([&] { drawn = source.make(mix(result.seed.value_or(0) + number), variation); }))
    return std::nullopt;
  return observe(drawn);
}

LaunchBudget::LaunchBudget(const Experiment& experiment) : experiment_(&experiment) {
  // In operations of the host device. Making, moving and comparing a byte takes several.
  constexpr double most_work = 0x1p31;
  constexpr double most_launches = 1000;
  const double flops = experiment.result.flops.value_or(0) / (experiment.workload().target.on_host ? 1 : 1e4);
  double bytes = 0;
  for (const Tensor& tensor : experiment.workload().instance.scope.tensors)
    bytes += static_cast<double>(tensor.bytes());
  left_ = static_cast<int64_t>(std::min(most_work / (flops + 4 * bytes + 1), most_launches));
}

bool LaunchBudget::passes_on(const Arrays& inputs) {
  const std::optional<Observation> seen = observe(inputs);
  return seen && seen->passes();
}

Arrays with_change(Arrays inputs, std::string_view name, const std::function<double(const Array&, int64_t)>& change) {
  const Array before = inputs.find(name)->second;
  if (is_floating(before.dtype))
    inputs.find(name)->second = tabulate(before.dtype, before.shape, [&](int64_t at) { return change(before, at); });
  return inputs;
}

bool has_exponential(const Spec& spec) {
  return std::ranges::any_of(split("exp( expf( exp2 softmax attention cross_entropy", ' '),
                             [&](std::string_view word) { return contains(spec.files.at(0).value, word); });
}

}  // namespace kiln
