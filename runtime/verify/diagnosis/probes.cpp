#include "verify/diagnosis/probes.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/text.hpp"
#include "tensor/element.hpp"
#include "verify/diagnosis/entry_probes.hpp"

namespace kiln {
namespace {

struct Spread {
  double mean = 0;
  double deviation = 0;
};

Spread spread_of(const Array& values) {
  Spread spread;
  const auto count = static_cast<double>(values.count());
  for (int64_t at = 0; at < values.count(); ++at) spread.mean += values.at(at) / count;
  for (int64_t at = 0; at < values.count(); ++at) spread.deviation += std::pow(values.at(at) - spread.mean, 2) / count;
  return {spread.mean, std::sqrt(spread.deviation)};
}

class Prober {
 public:
  explicit Prober(const Experiment& experiment)
      : experiment_(experiment),
        failure_(experiment.failure()),
        output_(experiment.first().outputs[0]),
        launches_(experiment) {}

  std::optional<Finding> run() {
    const bool is_finite =
        failure_.comparison.max_abs_error < largest_value(output_.got.dtype) / 2 || !is_floating(output_.got.dtype);
    if (auto found = find_ties()) return found;
    const bool is_noise = is_finite && std::abs(likeness_of_errors()) < 0.6;
    if (auto found = find_large_values(is_noise, is_finite)) return found;
    if (is_noise) return rounding();
    if (auto found = find_special_values()) return found;
    return is_finite ? probe_entries(experiment_, launches_) : std::nullopt;
  }

 private:
  /// A mistake in a formula changes little when the inputs do. Rounding errors change altogether. This is
  /// the correlation of the errors before and after, or NaN if they are too large for rounding or do not keep their
  /// size.
  [[nodiscard]] double likeness_of_errors() const {
    constexpr int64_t enough_elements = 32;
    constexpr int64_t most_launches = 8;
    const int64_t count = output_.got.count();
    const bool is_rare = 100 * failure_.comparison.wrong <= count;
    if (!is_floating(output_.got.dtype) && !is_rare) return NAN;
    double before = 0, after = 0, product = 0, values = 0;  // NOLINT(readability-isolate-declaration)
    for (int64_t launch = 0; launch < most_launches && launch * count < enough_elements; ++launch) {
      Arrays inputs = experiment_.inputs();
      for (const auto& [name, input] : experiment_.inputs()) {
        const double step = spread_of(input).deviation / 32;
        inputs = with_change(inputs, name, [&](const Array& array, int64_t at) {
          return array.at(at) +
                 std::min(step, std::abs(array.at(at)) / 16) * (2 * mix_to_unit(stream_of(name, launch) + at) - 1);
        });
      }
      const std::optional<Observation> seen = launches_.observe(inputs);
      if (!seen) return NAN;
      for (int64_t at = 0; at < count; ++at) {
        const double old_error = output_.got.at(at) - output_.expected.at(at);
        const double new_error = seen->outputs[0].got.at(at) - seen->outputs[0].expected.at(at);
        if (!std::isfinite(output_.expected.at(at))) continue;
        before += old_error * old_error, after += new_error * new_error, product += old_error * new_error;
        values += std::pow(output_.expected.at(at), 2);
      }
    }
    return after > before / 16 && after < 16 * before && before < values / 16 ? product / std::sqrt(before * after)
                                                                              : NAN;
  }

  [[nodiscard]] Finding rounding() const {
    if (100 * failure_.comparison.wrong <= output_.got.count() && failure_.comparison.tolerance_used > 16) {
      return {"rounding",
              "a few elements are far out, and different ones when the inputs move slightly, as at a rounding edge or "
              "a near tie; a problem can allow those with 'mismatches'"};
    }
    const double share = failure_.comparison.mean_abs_error / summarise(output_.expected).root_mean_square;
    return {
        "rounding",
        kiln::format(
            "the errors are rounding noise, since they change altogether when the inputs move slightly; about {:.0f} "
            "bits are right (bf16 keeps 8, TF32 and f16 11, f32 24), so some value has too little precision",
            -std::log2(share))};
  }

  /// Whether the same inputs pass once they are centred, or once they are scaled down.
  [[nodiscard]] std::optional<Finding> find_large_values(bool is_noise, bool is_finite) const {
    Arrays centred = experiment_.inputs();
    Arrays shrunk = centred;
    Arrays nearer = centred;
    bool has_offset = false;
    double widest = 0;
    for (const auto& [name, input] : experiment_.inputs()) {
      if (!is_floating(input.dtype)) continue;
      const Spread spread = spread_of(input);
      widest = std::max(widest, spread.deviation);
      if (spread.deviation > 2)
        shrunk =
            with_change(shrunk, name, [&](const Array& array, int64_t at) { return array.at(at) / spread.deviation; });
      if (spread.deviation == 0 || std::abs(spread.mean) < 8 * spread.deviation) continue;
      has_offset = true;
      const double excess = spread.mean - std::copysign(6 * spread.deviation, spread.mean);
      nearer = with_change(nearer, name, [&](const Array& array, int64_t at) { return array.at(at) - excess; });
      centred = with_change(centred, name, [&](const Array& array, int64_t at) { return array.at(at) - spread.mean; });
    }
    const bool exponentiates = has_exponential(experiment_.workload().spec);
    const std::string overflows = "an intermediate value overflows or underflows";
    if (has_offset && launches_.passes_on(centred)) {
      // A mistake about the sign shows nearer to zero too.
      if (is_noise || (!exponentiates && (!is_finite || launches_.passes_on(nearer)))) {
        return Finding{"cancellation",
                       "it loses its precision to cancellation or rounding on inputs that are far from zero, and is "
                       "right once they are centred"};
      }
      if (!is_finite) {
        return Finding{"overflow", overflows + " on inputs that are far from zero: it is right once they are centred"};
      }
    }
    if (is_finite || widest <= 2 || !launches_.passes_on(shrunk)) return std::nullopt;
    return Finding{"overflow", overflows + " on large inputs: it is right once they are scaled down"};
  }

  /// Whether each wrong element is an index along an input's last axis, where the value is that at the right index.
  [[nodiscard]] std::optional<Finding> find_ties() const {
    const int64_t count = output_.got.count();
    for (const auto& [name, input] : experiment_.inputs()) {
      if (is_floating(output_.got.dtype) || input.shape.empty() || input.count() == 0) continue;
      const int64_t length = input.shape.back();
      const int64_t in_row = count / (input.count() / length);
      if (in_row * input.count() != count * length || in_row == 0) continue;
      const auto value = [&, &values = input](const Array& indices, int64_t at) {
        const double index = indices.at(at);
        return index >= 0 && index < static_cast<double>(length)
                   ? values.at(at / in_row * length + static_cast<int64_t>(index))
                   : NAN;
      };
      const auto is_tied = [&](int64_t at) { return value(output_.got, at) == value(output_.expected, at); };
      // Among equal values, any wrong index would do.
      const std::optional<Observation> distinct = std::ranges::all_of(std::views::iota(int64_t{0}, count), is_tied)
                                                      ? experiment_.observe_new(1, {})
                                                      : std::nullopt;
      if (distinct && (distinct->passes() || experiment_.result.pattern.empty()))
        return Finding{
            "ties",
            kiln::format("it breaks ties differently: each wrong index has the same value in '{}' as the right one",
                         name)};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Finding> find_special_values() const {
    const VerifyResult& result = experiment_.result;
    const std::map<std::string_view, std::string_view> descriptions{
        {"ties", "many equal values"},        {"edges", "zeros, round numbers and the ends of their range"},
        {"negative", "only negative values"}, {"negative_offset", "a large negative offset"},
        {"offset", "a large offset"},         {"constant", "constant rows"}};
    if (result.pattern.empty() && result.input_scale == 1) return std::nullopt;
    for (const uint64_t number : {1, 2}) {
      const std::optional<Observation> seen = experiment_.observe_new(number, {});
      if (!seen || !seen->passes()) return std::nullopt;
    }
    const std::string_view special = !result.pattern.empty()  ? descriptions.at(result.pattern)
                                     : result.input_scale < 1 ? "small values"
                                                              : "large values";
    return Finding{
        "special_values",
        kiln::format("it is right on ordinary inputs of this shape, and wrong on these, which have {}", special),
        false};
  }

  const Experiment& experiment_;
  const WrongOutput& failure_;
  Observation::Output output_;
  mutable LaunchBudget launches_;
};

}  // namespace

std::optional<Finding> probe_inputs(const Experiment& experiment) { return Prober(experiment).run(); }

}  // namespace kiln
