#include "verify/hazards.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.hpp"

namespace kiln {
namespace {

/// The accesses of each launch that are watched in a quick look, and in a diagnosis.
constexpr int64_t quick_accesses = 1 << 18;
constexpr int64_t diagnosis_accesses = 1 << 24;
/// The lines that read unset memory which are each tried alone.
constexpr size_t most_unset_lines = 8;

void run_watched(GuardedProgram& guarded, LaunchSetup setup, RaceCheck& check) {
  for (const Tensor& tensor : guarded.plan().tensors) {
    if (tensor.role == Role::input) check.inputs.insert(tensor.name);
  }
  setup.races = &check;
  guarded.run(setup);
}

}  // namespace

std::optional<Finding> find_located_race(const Experiment& experiment) {
  if (!experiment.guarded.device().info().target.on_host) return std::nullopt;
  RaceCheck check{.most_accesses = diagnosis_accesses};
  experiment.guarded.load(experiment.inputs());
  const std::optional<Error> failure =
      attempt([&] { run_watched(experiment.guarded, {ThreadOrder::shuffled}, check); });
  if (!failure || !check.has_found_race) return std::nullopt;
  return Finding{"race", kiln::format("at {} there is a {}", to_string(failure->where), failure->what())};
}

std::optional<Finding> find_unset_read(const Experiment& experiment, const std::string& output_name) {
  GuardedProgram& guarded = experiment.guarded;
  if (!guarded.device().info().target.on_host) return std::nullopt;
  LaunchSetup setup = experiment.setup;
  UnsetReadCheck check;
  setup.unset_reads = &check;
  for (const Tensor& tensor : guarded.plan().tensors) {
    // A narrow integer may well hold the poison's value by right.
    if (tensor.role != Role::temp || (!is_floating(tensor.dtype) && size_of(tensor.dtype) < 4)) continue;
    check.temps.push_back(
        {tensor.name, size_of(tensor.dtype), is_floating(tensor.dtype) ? setup.float_poison : setup.integer_poison});
  }
  const auto output = [&]() -> std::optional<Array> {
    guarded.load(experiment.inputs());
    if (attempt([&] { guarded.run(setup); })) return std::nullopt;
    return guarded.read(Role::output).at(output_name);
  };
  const std::optional<Array> with_zeros = output();
  for (size_t line = 0; with_zeros && line < std::min(check.reads.size(), most_unset_lines); ++line) {
    check.kept = line;
    const std::optional<Array> with_poison = output();
    if (with_poison && !first_difference(*with_zeros, *with_poison)) continue;
    return Finding{"unset_read", kiln::format("at {}, {}", to_string(check.reads[line].where), check.reads[line].text)};
  }
  return std::nullopt;
}

std::optional<Error> launch_watching_for_races(GuardedProgram& guarded, const LaunchSetup& setup, bool is_thorough,
                                               Answer& answer) {
  RaceCheck check{.most_accesses = is_thorough ? INT64_MAX : quick_accesses};
  if (const std::optional<Error> failure = attempt([&] { run_watched(guarded, setup, check); })) {
    guarded.run(setup);
    return failure->with_message(failure->what() +
                                 std::string(check.has_found_race ? "; if that is meant, give --allow-races" : ""));
  }
  for (const std::string& name : check.too_large) answer.warn("there is no room to look for races in " + name);
  if (check.has_stopped_early)
    answer.note("races were looked for only at the start of the launch; 'check' watches all of it");
  return std::nullopt;
}

std::optional<Finding> find_nondeterminism(const Experiment& experiment, const WrongOutput& failure) {
  for (const ThreadOrder order : {ThreadOrder::ascending, ThreadOrder::descending, ThreadOrder::shuffled}) {
    const std::optional<Arrays> again =
        experiment.launch(experiment.inputs(), {order, experiment.setup.integer_poison});
    if (!again) continue;
    const Array& now = again->at(failure.output);
    int64_t changed = 0;
    for (int64_t at = 0; at < now.count(); ++at) {
      const double before = failure.got.at(at);
      // A sum of atomics differs in its last bits, however wrong it is.
      const double bound = std::max(failure.bound.at(at, before), std::abs(before - failure.expected.at(at)) / 64);
      changed += int64_t{std::isnan(before) != std::isnan(now.at(at)) || std::abs(now.at(at) - before) > bound};
    }
    if (changed == 0) continue;
    return Finding{"nondeterministic", kiln::format("it differs from run to run on the same inputs, in {}, so it has a "
                                                    "race or state that outlives a launch",
                                                    count_of(changed, "element"))};
  }
  return std::nullopt;
}

std::optional<Finding> find_unset_memory(const Experiment& experiment, WrongOutput& failure) {
  constexpr uint8_t other_poison = 0x3c;
  const auto other = experiment.launch(experiment.inputs(), {experiment.setup.order, other_poison, other_poison});
  const auto zeroed = experiment.launch(experiment.inputs(), {experiment.setup.order, 0, 0});
  if (!other || !zeroed) return std::nullopt;
  const Array& now = other->at(failure.output);
  const Array& from_zero = zeroed->at(failure.output);
  const Array got(now.dtype, now.shape);
  std::memcpy(got.data(), failure.got.data(), got.bytes());
  int64_t dependent = 0;
  int64_t from_elsewhere = 0;
  for (int64_t at = 0; at < got.count(); ++at) {
    const bool is_unwritten = !failure.initial && std::all_of(now.data(at), now.data(at + 1), [](std::byte byte) {
      return byte == std::byte{other_poison};
    });
    if (is_unwritten ||
        error_at(got, failure.expected, at, failure.bound) <= failure.bound.at(at, failure.expected.at(at)))
      continue;
    const bool is_poison = is_floating(got.dtype) && size_of(got.dtype) > 1 && holds_poison(got, at, 0);
    const bool depends =
        std::isnan(got.at(at)) ? !std::isnan(now.at(at)) : !is_floating(got.dtype) && got.at(at) != now.at(at);
    dependent += int64_t{depends};
    from_elsewhere += int64_t{is_poison && !depends};
    // Any other NaN.
    if (is_poison) *got.data(at) = std::byte{0xfe};
  }
  failure.got = got;
  const bool has_temps = std::ranges::count(experiment.guarded.plan().tensors, Role::temp, &Tensor::role) > 0;
  const std::string memory = has_temps ? "its outputs or temps" : kiln::format("'{}'", failure.output);
  const bool is_right_from_zero = compare(from_zero, failure.expected, failure.bound).wrong == 0;
  if (dependent > 0) {
    return Finding{"unset_memory",
                   kiln::format("it reads {} before writing there{}", memory,
                                is_right_from_zero ? ", and is right if that memory starts as zeros" : "")};
  }
  if (is_right_from_zero && !failure.initial)
    return Finding{"unset_memory",
                   kiln::format("it leaves part of {} unwritten, and is right if that memory starts as zeros", memory)};
  if (from_elsewhere == 0) return std::nullopt;
  return Finding{"unset_memory",
                 "it passes on a value from memory that nothing has set: shared memory before it is written, or beyond "
                 "the end of a tensor"};
}

}  // namespace kiln
