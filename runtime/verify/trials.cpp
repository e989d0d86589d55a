#include "verify/trials.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "base/text.hpp"

namespace kiln {
namespace {

/// Draws get plainer in stages, until one meets the constraints.
constexpr int attempts_per_stage = 50;
enum DrawStage { independent, rounded, in_step, mostly_unchanged, stage_count };

/// Scales at which exponentials overflow, an epsilon matters, and squares overflow f16.
std::vector<double> input_scales(const Workload& workload) {
  // The bounds in a `verify` plan are its own, and may not follow the values so far.
  if (workload.spec.problem.verify) return {32, 1.0 / 16, 4};
  return {32, 1e-3, 4, 256, 1.0 / 16, workload.instance.dtype == DType::f16 ? 8192 : 1e-6};
}

/// The trials, among each 24, that ramps take the place of until each has had its turn.
constexpr int64_t trial_cycle = 24;
constexpr std::array<int64_t, 6> ramp_trials{22, 18, 14, 10, 20, 16};

/// The engine's output is the same everywhere, and that of the standard distributions is not.
class Random {
 public:
  explicit Random(std::initializer_list<uint64_t> keys) {
    std::seed_seq sequence(keys);
    engine_.seed(sequence);
  }
  uint64_t bits() { return engine_(); }
  int64_t below(int64_t count) { return static_cast<int64_t>(engine_() % count); }
  double unit() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

 private:
  std::mt19937_64 engine_;  // NOLINT: seeded by the constructor
};

bool is_prime(int64_t value) {
  for (int64_t divisor = 2; divisor * divisor <= value; ++divisor) {
    if (value % divisor == 0) return false;
  }
  return value > 1;
}

/// One above or below a power of two, a prime, or 1; never much over twice the usual size.
int64_t awkward_size(int64_t usual, int64_t kind, Random& random) {
  const auto top = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(usual, 2))));
  const int64_t power = std::max<int64_t>(
      top >> random.below(random.below(2) == 0 ? 2 : std::countr_zero(static_cast<uint64_t>(top)) + 1), 2);
  if (kind % 4 == 0) return power + 1;
  if (kind % 4 == 1) return 1;
  if (kind % 4 == 2) return power - 1;
  int64_t prime = 2 + random.below(power);
  while (!is_prime(prime)) ++prime;
  return prime;
}

bool is_set(const Workload& workload, const std::string& name) {
  return find_named(workload.choices.settings, name) != nullptr;
}

/// Whether a file's shape depends on the dim, directly or through others.
bool is_tied_to_files(const Workload& workload, const std::string& dim) {
  const Problem& problem = workload.spec.problem;
  std::vector<std::string> names;
  const auto add = [&](const Expression& expression) {
    for (const std::string& name : expression.names()) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  };
  for (const FileShape& file : workload.choices.files) {
    const TensorSpec* input = find_named(problem.inputs, file.name);
    std::ranges::for_each((input != nullptr ? input : find_named(problem.outputs, file.name))->shape, add);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const DimSpec* other = find_named(problem.dims, names[i]);
    if (other != nullptr && other->kind == DimSpec::Kind::derived) add(other->value);
  }
  return std::ranges::count(names, dim) > 0;
}

}  // namespace

InstanceOptions choices_with(const Workload& workload, const TrialValues& values) {
  InstanceOptions choices = workload.choices;
  for (const auto& [name, value] : values.dims) choices.settings.push_back({name, Expression(value)});
  for (const auto& [name, value] : values.scalars) choices.settings.push_back({name, Expression(value)});
  return choices;
}

TrialSource::TrialSource(const Workload& workload, const VariantSpec& variant, const TrialValues& first, double jitter)
    : workload_(workload), variant_(variant), first_(first), jitter_(jitter) {
  const Scope& scope = workload.instance.scope;
  for (const DimSpec& dim : workload.spec.problem.dims) {
    // Expected files are right for one shape and one set of values.
    if (dim.kind != DimSpec::Kind::free || !workload.expected.empty() || is_set(workload, dim.name) ||
        is_tied_to_files(workload, dim.name))
      continue;
    first_.dims.push_back(*find_named(workload.instance.dims, dim.name));
    dims_.push_back({dim.name, dim.range ? dim.range->low.integer(scope) : 0,
                     dim.range ? dim.range->high.integer(scope) : INT64_MAX,
                     dim.multiple_of ? dim.multiple_of.integer(scope) : 1});
  }
}

int64_t TrialSource::fit(const std::string& dim, int64_t value) const {
  const auto& [name, low, high, unit] = *find_named(dims_, dim);
  return std::min((std::max(value, low) + unit - 1) / unit, high / unit) * unit;
}

bool TrialSource::allows(const TrialValues& values) const {
  bool allowed = false;
  attempt([&] {
    const Instance instance = instantiate(workload_.spec, choices_with(workload_, values), workload_.target);
    allowed = applies(variant_, instance, resolve_params(variant_, instance, instance.param_settings));
  });
  return allowed;
}

/// In turn: jitter, one awkward dim, jitter again, and every dim awkward.
void TrialSource::draw_dims(int64_t number, int attempt, uint64_t stream, TrialValues& values) const {
  const int stage = attempt / attempts_per_stage;
  const int64_t round = number / 4;
  for (size_t i = 0; i < dims_.size(); ++i) {
    Random random{stream, static_cast<uint64_t>(attempt), stage == in_step ? 0 : i};
    const int64_t unit = dims_[i].unit;
    const int64_t usual = first_.dims[i].value / unit;
    // In the first attempts the kinds of awkwardness take turns, so that a short check meets each.
    const int64_t kind = attempt > 4 ? random.below(4) : round + (number % 4 == 0 ? static_cast<int64_t>(i) : 0);
    const bool is_awkward = number % 4 == 0 || (number % 4 == 2 && (round + round / 4) % dims_.size() == i);
    int64_t size = is_awkward ? awkward_size(usual, kind, random)
                              : std::llround(static_cast<double>(usual) * (1 + jitter_ * (2 * random.unit() - 1)));
    if (stage == rounded) size = std::max<int64_t>(size >> attempt % 9, 1) << attempt % 9;
    if (stage == mostly_unchanged && random.below(4) != 0) size = usual;
    values.dims[i].value = fit(dims_[i].name, std::max<int64_t>(size, std::min<int64_t>(usual, 1)) * unit);
  }
}

void TrialSource::draw_values(int64_t number, uint64_t stream, TrialValues& values) const {
  if (!workload_.expected.empty()) return;
  const Problem& problem = workload_.spec.problem;
  const auto in_turn = [&](const auto& choices) { return choices.at(number / 4 % choices.size()); };
  if (first_.input_scale == 1 && first_.pattern.empty()) {
    if (number % 4 == 3) values.input_scale = in_turn(input_scales(workload_));
    if (number % 4 == 1 && !problem.patterns.empty()) values.pattern = in_turn(problem.patterns);
  }
  Random random{stream, 1U << 31};
  for (const ScalarSpec& scalar : workload_.spec.problem.scalars) {
    if (!scalar.range || is_set(workload_, scalar.name)) continue;
    const double low = scalar.range->low.number(workload_.instance.scope);
    const double high = scalar.range->high.number(workload_.instance.scope);
    // Beyond the ends at times, so that the ends themselves are tried.
    const double share = std::clamp(1.2 * random.unit() - 0.1, 0.0, 1.0);
    const double value = low > 0 && high >= 10 * low ? low * std::pow(high / low, share) : std::lerp(low, high, share);
    // Short, for the command that replays it.
    values.scalars.push_back({scalar.name, std::clamp(std::strtod(kiln::format("{:.3g}", value).c_str(), nullptr),
                                                      std::min(low, high), std::max(low, high))});
  }
}

std::optional<TrialValues> TrialSource::draw(int64_t number) const {
  if (number == 0) return allows(first_) ? std::optional(first_) : std::nullopt;
  const uint64_t stream = Random{first_.seed, first_.seed >> 32, static_cast<uint64_t>(number)}.bits() >> 32;
  for (int attempt = 0; attempt < stage_count * attempts_per_stage; ++attempt) {
    TrialValues values{first_.dims,   {}, first_.input_scale, workload_.expected.empty() ? stream : first_.seed, true,
                       first_.pattern};
    draw_dims(number, attempt, stream, values);
    draw_values(number, stream + attempt, values);
    if (allows(values)) return values;
  }
  return std::nullopt;
}

double TrialSource::elements(const TrialValues& values) const {
  double most = HUGE_VAL;
  attempt([&] {
    const Instance instance = instantiate(workload_.spec, choices_with(workload_, values), workload_.target);
    most = static_cast<double>(std::ranges::max(instance.scope.tensors, {}, &Tensor::count).count());
  });
  return most;
}

double TrialSource::work(const TrialValues& values) const {
  double amount = elements(values);
  if (const Expression& flops = workload_.spec.problem.flops) {
    attempt([&] {
      amount += flops.number(instantiate(workload_.spec, choices_with(workload_, values), workload_.target).scope);
    });
  }
  return amount;
}

TrialValues TrialSource::reduced(TrialValues values) const {
  constexpr double most_elements = 1 << 14;
  for (bool is_smaller = true; is_smaller && elements(values) > most_elements;) {
    std::vector<size_t> order(dims_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-values.dims[i].value, i); });
    is_smaller = std::ranges::any_of(order, [&](size_t i) {
      TrialValues halved = values;
      halved.dims[i].value = fit(dims_[i].name, (values.dims[i].value + 1) / 2);
      if (halved.dims[i].value >= values.dims[i].value || !allows(halved)) return false;
      values = halved;
      return true;
    });
  }
  values.is_varied = true;
  return values;
}

TrialValues TrialSource::grown(TrialValues values, const std::vector<size_t>& raised, double growth) const {
  const double factor = std::pow(growth, 1 / static_cast<double>(raised.size()));
  for (const size_t i : raised) {
    const double size = std::min(factor * static_cast<double>(std::max<int64_t>(first_.dims[i].value, 1)),
                                 static_cast<double>(dims_[i].high));
    values.dims[i].value = fit(dims_[i].name, std::llround(std::min(size, 0x1p62)));
  }
  return values;
}

Ramp TrialSource::ramp(int64_t number) const {
  // One for all the dims that have a range, and one for each.
  std::vector<std::vector<size_t>> groups;
  std::vector<size_t> ranged;
  for (size_t i = 0; i < dims_.size(); ++i) {
    if (dims_[i].high != INT64_MAX && fit(dims_[i].name, dims_[i].high) > first_.dims[i].value)
      groups.push_back({ranged.emplace_back(i)});
  }
  if (ranged.size() > 1) groups.insert(groups.begin(), ranged);
  const size_t slot = std::ranges::find(ramp_trials, number % trial_cycle) - ramp_trials.begin();
  const size_t turn = slot + number / trial_cycle * ramp_trials.size();
  if (slot == ramp_trials.size() || turn >= groups.size()) return {};
  const std::vector<size_t>& raised = groups[turn];

  Random random{first_.seed, static_cast<uint64_t>(number)};
  TrialValues start = first_;
  start.seed = random.bits() >> 32;
  start.is_varied = start.is_large = true;
  // The other dims make room.
  for (size_t i = 0; i < dims_.size() && raised.size() == 1; ++i) {
    TrialValues lowered = start;
    lowered.dims[i].value = std::min(start.dims[i].value, fit(dims_[i].name, 2));
    if (i != raised[0] && allows(lowered)) start = lowered;
  }
  const auto at = [&](double log_growth) { return grown(start, raised, std::exp2(log_growth)); };

  constexpr double most_elements = 1.05 * 0x1p31;
  const double top = 64 * static_cast<double>(raised.size());
  double end = top;
  for (double low = 0; end - low > 0.01;) {
    const double middle = (low + end) / 2;
    const bool is_at_end =
        describe_dims(at(middle).dims) == describe_dims(at(top).dims) || elements(at(middle)) > most_elements;
    (is_at_end ? end : low) = middle;
  }

  Ramp ramp{.raises_all = turn == 0};
  for (const size_t i : raised) ramp.dims.push_back(dims_[i].name);
  constexpr double few_elements = 1 << 13;
  for (int step = 0; 2 * step < end; ++step) {
    TrialValues values = at(end - 2 * step);
    if (!allows(values)) {
      for (const size_t i : raised) values.dims[i].value = fit(dims_[i].name, values.dims[i].value / 128 * 128);
      if (!allows(values)) continue;
    }
    ramp.steps.insert(ramp.steps.begin(), values);
    if (elements(values) <= few_elements && work(values) <= std::max(few_elements, 4 * work(first_))) break;
  }
  return ramp;
}

}  // namespace kiln
