#include "verify/reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "base/text.hpp"
#include "tensor/element.hpp"

namespace kiln {
namespace {

/// The errors that make a fair sample, and the most runs that are spent on getting them.
constexpr int64_t fair_sample = 128;
constexpr int64_t most_nearby_runs = 16;

/// How many elements a plan left unwritten, and the first, from two runs that differ only in their integer poison.
std::pair<int64_t, int64_t> count_unwritten(const Array& first_run, const Array& second_run,
                                            const std::array<LaunchSetup, 2>& passes) {
  std::pair<int64_t, int64_t> found{0, 0};
  for (int64_t i = first_run.count(); i-- > 0;) {
    if (holds_poison(first_run, i, passes[0].integer_poison) && holds_poison(second_run, i, passes[1].integer_poison)) {
      found = {found.first + 1, i};
    }
  }
  return found;
}

/// Each value moved by up to 64 of float's last places, which changes every rounding and hardly the problem.
Arrays nudged(Arrays inputs, std::mt19937& random) {
  std::uniform_real_distribution<double> factor(1 - 0x1p-18, 1 + 0x1p-18);
  for (auto& [name, array] : inputs) {
    if (!is_floating(array.dtype)) continue;
    const Array moved(DType::f32, array.shape);
    for (int64_t at = 0; at < array.count(); ++at) {
      const double value = array.at(at) * factor(random);
      encode(DType::f32, &value, 1, moved.data(at));
    }
    array = moved;
  }
  return inputs;
}

}  // namespace

Plan plan_at_working_precision(const Workload& workload) {
  return build_plan(*workload.spec.problem.reference, workload.instance,
                    {.widen_to = DType::f32, .writable_inputs = true}, workload.request.limits);
}

Arrays Reference::run(const Program& program, const Arrays& inputs) const {
  const std::array<LaunchSetup, 2> passes{{{}, later_launch}};
  GuardedProgram guarded(program, device_, workload_.reference_limit());
  const auto launch = [&](const LaunchSetup& setup) {
    guarded.load(inputs);
    guarded.run(setup);
    Arrays outputs = guarded.read(Role::output);
    // The memory is about to be freed, and may next be handed to a variant.
    guarded.reset(setup);
    device_.wait({});
    return outputs;
  };
  const Arrays outputs = launch(passes[0]);
  const bool has_integers =
      std::ranges::any_of(outputs, [](auto& output) { return !is_floating(output.second.dtype); });
  const Arrays again = has_integers ? launch(passes[1]) : outputs;

  Arrays written;
  for (const auto& [name, array] : outputs) {
    const bool suspect = !is_floating(array.dtype) || summarise(array).nan_count > 0;
    const auto [count, first] =
        suspect ? count_unwritten(array, again.at(name), passes) : std::pair<int64_t, int64_t>{};
    if (count == 0) {
      written.emplace(name, array);
    } else if (count < array.count() || !workload_.spec.problem.verify) {
      // An output that the reference leaves wholly alone is for `verify` to check.
      reject(workload_.spec.problem.reference->where, "{} of '{}' never written, the first at {}",
             count_of(count, "element"), name, to_string(unravel(first, array.shape)));
    }
  }
  return written;
}

const Arrays& Reference::expected() {
  if (expected_) return *expected_;
  was_run_ = true;
  Arrays values = workload_.expected;
  if (program_ != nullptr) {
    values.merge(with_error_prefix("in the reference: ", [&] { return run(*program_, inputs_); }));
  }
  return expected_.emplace(std::move(values));
}

Comparison Reference::error_of(const std::string& output, const Arrays& got, const Arrays& exact,
                               Tolerance tolerance) const {
  return compare(got.at(output).as(find_named(workload_.instance.scope.tensors, output)->dtype), exact.at(output),
                 tolerance);
}

std::optional<Comparison> Reference::working_error(const std::string& output, Tolerance tolerance,
                                                   VerifyResult& result) {
  if (!working_outputs_) {
    working_outputs_.emplace();
    try {
      working_program_ = build_programs({plan_at_working_precision(workload_)}, builder_, workload_.build_options())[0];
      report_kernels(*working_program_, result.helpers);
      working_outputs_ = run(*working_program_, inputs_);
    } catch (const Error& error) {
      if (error.status == Status::timeout) throw;
      breaks_down_ = error.status == Status::runtime_error;
      result.note(kiln::format("the reference fails at the working precision: {}", error.what()));
    }
  }
  if (breaks_down_) return Comparison{.tolerance_used = HUGE_VAL, .max_abs_error = HUGE_VAL};
  if (!working_outputs_->contains(output)) return std::nullopt;
  return error_of(output, *working_outputs_, expected(), tolerance);
}

double Reference::working_error_nearby(const std::string& output) {
  if (!working_outputs_ || !working_outputs_->contains(output)) return 0;
  const int64_t runs =
      std::min(most_nearby_runs, (fair_sample - 1) / std::max<int64_t>(expected().at(output).count(), 1));
  std::mt19937 random;  // NOLINT: the same nudges every time, so that a verdict replays
  double largest = 0;
  for (int64_t i = 0; i < runs && !device_.is_lost(); ++i) {
    const Arrays inputs = nudged(inputs_, random);
    attempt([&] {
      const double error = error_of(output, run(*working_program_, inputs), run(*program_, inputs), {}).max_abs_error;
      if (std::isfinite(error)) largest = std::max(largest, error);
    });
  }
  return largest;
}

Arrays Reference::outputs_for(const Arrays& inputs, const std::optional<Named<double>>& scalar) const {
  if (!scalar) return run(*program_, inputs);
  Instance instance = workload_.instance;
  instance.scope.values[scalar->name] = scalar->value;
  Plan plan = build_plan(*workload_.spec.problem.reference, instance, {.widen_to = DType::f64, .writable_inputs = true},
                         workload_.request.limits);
  return run(build_programs({std::move(plan)}, builder_, workload_.build_options())[0], inputs);
}

}  // namespace kiln
