#include "verify/reference.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/text.hpp"
#include "verify/bounds.hpp"
#include "verify/generate.hpp"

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

/// In [-1, 1), and the same for the same two numbers, so that a verdict replays.
double nudge_for(uint64_t key, int64_t run) { return 2 * mix_to_unit(mix(key) + run) - 1; }

Arrays nudged(const Arrays& inputs, double share, int64_t run) {
  return change_floats(inputs, [&](double value, int64_t at) { return value * (1 + share * nudge_for(at, run)); });
}

double largest_error(const Array& got, const Array& exact, const Reference::Counted& counted) {
  const Array stored = got.as(counted.stored_as);
  if (counted.largest == HUGE_VAL && counted.left_out == 0)
    return compare(stored, exact, {.equal_nan = true}).max_abs_error;
  std::vector<double> errors;
  for (int64_t at = 0; at < exact.count(); ++at) {
    if (std::abs(exact.at(at)) <= counted.largest) errors.push_back(error_at(stored, exact, at, {}));
  }
  if (std::ssize(errors) <= counted.left_out) return 0;
  std::ranges::nth_element(errors, errors.begin() + counted.left_out, std::greater{});
  return errors[counted.left_out];
}

}  // namespace

Arrays change_floats(Arrays inputs, const std::function<double(double, int64_t)>& change) {
  for (auto& [name, array] : inputs) {
    const Array before = array;
    if (is_floating(before.dtype))
      array = tabulate(DType::f64, before.shape, [&](int64_t at) { return change(before.at(at), at); });
  }
  return inputs;
}

Plan plan_at_working_precision(const Workload& workload) {
  return workload.plan(*workload.spec.problem.reference, {.widen_to = DType::f32, .writable_inputs = true});
}

Arrays Reference::run(const Program& program, const Arrays& inputs) const {
  const std::array<LaunchSetup, 2> passes{{{}, later_launch}};
  GuardedProgram guarded(program, device_, workload_.reference_rules());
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

bool Reference::works_in_double(const std::string& output) const {
  const Instance& instance = workload_.instance;
  const DType dtype = find_named(instance.scope.tensors, output)->dtype;
  return (is_floating(dtype) ? dtype : instance.dtype) == DType::f64 && !workload_.spec.problem.precision;
}

Arrays Reference::run_at_working_precision(const Arrays& inputs) const {
  const int bits = operand_bits(workload_);
  if (bits >= info_of(DType::f32).format.fraction_bits) return run(*working_program_, inputs);
  return run(*working_program_,
             change_floats(inputs, [&](double value, int64_t) { return round_to_bits(value, bits); }));
}

std::optional<double> Reference::working_error(const std::string& output, const Counted& counted,
                                               VerifyResult& result) {
  if (works_in_double(output)) {
    double error = HUGE_VAL;
    attempt([&] {
      if (!nudged_outputs_) nudged_outputs_ = outputs_for(nudged(inputs_, 0x1p-51, 0));
      error = largest_error(nudged_outputs_->at(output), expected().at(output), counted);
    });
    return error;
  }
  if (!working_outputs_) {
    working_outputs_.emplace();
    try {
      working_program_ = build_programs({plan_at_working_precision(workload_)}, builder_, workload_.build_options())[0];
      report_kernels(*working_program_, result.helpers);
      working_outputs_ =
          workload_.spec.problem.precision ? run_at_working_precision(inputs_) : run(*working_program_, inputs_);
    } catch (const Error& error) {
      if (error.status == Status::timeout) throw;
      breaks_down_ = error.status == Status::runtime_error;
      result.note(kiln::format("the reference fails at the working precision: {}", error.what()));
    }
  }
  if (breaks_down_) return HUGE_VAL;
  if (!working_outputs_->contains(output)) return std::nullopt;
  return largest_error(working_outputs_->at(output), expected().at(output), counted);
}

double Reference::working_error_nearby(const std::string& output, const Counted& counted) {
  const bool in_double = works_in_double(output);
  if (!in_double && (!working_outputs_ || !working_outputs_->contains(output))) return 0;
  const int64_t runs =
      std::min(most_nearby_runs, (fair_sample - 1) / std::max<int64_t>(expected().at(output).count(), 1));
  // Enough to change every rounding, and hardly the problem.
  const double share = in_double ? 0x1p-51 : std::max(0x1p-18, std::ldexp(1, -operand_bits(workload_)));
  double largest = 0;
  for (int64_t i = 1; i <= runs && !device_.is_lost(); ++i) {
    Arrays inputs = nudged(inputs_, share, i);
    if (!in_double) inputs = change_floats(inputs, [](double value, int64_t) { return static_cast<float>(value); });
    attempt([&] {
      const Arrays exact = outputs_for(inputs);
      const Arrays other = in_double ? expected() : run_at_working_precision(inputs);
      const double error = largest_error(other.at(output), exact.at(output), counted);
      if (std::isfinite(error)) largest = std::max(largest, error);
    });
  }
  return largest;
}

Array Reference::sensitivity(const std::string& output, double share, bool moves_zeros, bool parts_equals) {
  constexpr int64_t directions = 3;
  const Array& exact = expected().at(output);
  std::vector<Array> moved;
  for (int64_t i = 0; i < 2 * directions; ++i) {
    const auto nudge = [&](double value, int64_t at) {
      const double step =
          (i % 2 == 0 ? share : -share) * nudge_for(parts_equals ? at : std::bit_cast<uint64_t>(value), i / 2);
      return value + step * (value == 0 && moves_zeros ? 1 : value);
    };
    attempt([&] { moved.push_back(outputs_for(change_floats(inputs_, nudge)).at(output)); });
  }
  return tabulate(DType::f64, exact.shape, [&](int64_t at) {
    double most = 0;
    for (const Array& other : moved) most = std::fmax(most, std::abs(other.at(at) - exact.at(at)));
    return most;
  });
}

Program Reference::build(const PlanSpec& plan, const Instance& instance) const {
  Plan made = workload_.plan(plan, {.widen_to = DType::f64, .writable_inputs = true}, &instance);
  return build_programs({std::move(made)}, builder_, workload_.build_options())[0];
}

Arrays Reference::outputs_for(const Arrays& inputs, const Instance& instance) const {
  return run(build(*workload_.spec.problem.reference, instance), inputs);
}

}  // namespace kiln
