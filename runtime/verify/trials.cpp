#include "verify/trials.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <random>

#include "base/text.hpp"

namespace kiln {
namespace {

/// Draws get plainer in loaded, until one meets the constraints.
constexpr int attempts_per_stage = 50;
enum DrawStage { independent, rounded, in_step, mostly_unchanged, stage_count };

constexpr std::array<double, 3> input_scales{32, 1.0 / 16, 4};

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
  if (number % 4 == 3 && first_.input_scale == 1)
    values.input_scale = input_scales.at(number / 4 % input_scales.size());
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
    TrialValues values{first_.dims, {}, first_.input_scale, workload_.expected.empty() ? stream : first_.seed, true};
    draw_dims(number, attempt, stream, values);
    draw_values(number, stream + attempt, values);
    if (allows(values)) return values;
  }
  return std::nullopt;
}

}  // namespace kiln
