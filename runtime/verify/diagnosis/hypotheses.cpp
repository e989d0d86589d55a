#include "verify/diagnosis/hypotheses.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "os/parallel.hpp"
#include "verify/diagnosis/alterations.hpp"
#include "verify/diagnosis/edits.hpp"

namespace kiln {
namespace {

/// The passes of loops that the evaluator may make for all the edits, and for one element of the reference.
constexpr int64_t most_edit_passes = 1 << 25;
constexpr double most_element_passes = 1 << 20;
constexpr size_t most_untelling = 6;

/// Gives an output's element, or nothing where it could be anything.
using Prediction = std::function<std::optional<double>(const std::string&, int64_t)>;

struct Hypothesis {
  std::string kind;
  std::string text;  ///< completes "the reference with ..."
  std::function<Prediction(const Arrays& inputs, double unknown)> predict;
  std::optional<double> unknown;  ///< a number in it that is fitted to the data, or a guess at that
  const Edit* edit = nullptr;
};

/// An observation, and the elements of it that hypotheses are tried on.
struct Evidence {
  struct Element {
    size_t output;
    int64_t at;
    bool is_wrong;
  };

  explicit Evidence(Observation observation) : seen(std::move(observation)) {
    constexpr int64_t of_each = 24;
    for (size_t i = 0; i < seen.outputs.size(); ++i) {
      const Observation::Output& output = seen.outputs[i];
      std::array<std::vector<int64_t>, 2> right_and_wrong;
      for (int64_t at = 0; at < output.got.count(); ++at) right_and_wrong.at(size_t{output.is_wrong(at)}).push_back(at);
      const int64_t worst = compare(output.got, output.expected, output.bound).worst;
      if (!right_and_wrong[1].empty()) elements.push_back({i, worst, true});
      for (const bool is_wrong : {true, false}) {
        const std::vector<int64_t>& positions = right_and_wrong.at(size_t{is_wrong});
        for (const int64_t which : draw_entries(std::ssize(positions), std::min(of_each, std::ssize(positions)), i)) {
          if (!is_wrong || positions[which] != worst) elements.push_back({i, positions[which], is_wrong});
        }
      }
      sizes.push_back(summarise(output.expected).root_mean_square);
    }
  }

  Observation seen;
  std::vector<Element> elements;
  std::vector<double> sizes;  ///< of each output
};

/// How many wrong elements a prediction gives, and how many of those are more than a 0, an infinity or a NaN.
struct Match {
  int64_t wrong = 0;
  int64_t telling = 0;
};

std::optional<Match> match_of(const Evidence& evidence, const Prediction& prediction) {
  Match match;
  int64_t unknown = 0;
  // Sums of squares over the wrong elements, each as a share of what is allowed.
  double errors = 0;
  double residuals = 0;
  double roundings = 0;
  for (const auto& [index, at, is_wrong] : evidence.elements) {
    const Observation::Output& output = evidence.seen.outputs[index];
    const std::optional<double> predicted = prediction(output.name, at);
    unknown += int64_t{!predicted && is_wrong};
    if (!predicted) continue;
    const double got = output.got.at(at);
    const double residual =
        std::isnan(got) && std::isnan(*predicted) ? 0 : output.bound.error(output.got.dtype, got, *predicted);
    const double allowed = output.bound.at(at, *predicted);
    if (residual > allowed) return std::nullopt;
    if (!is_wrong) continue;
    ++match.wrong;
    match.telling += int64_t{std::isfinite(got) && (got != 0 || !is_floating(output.got.dtype))};
    const double error = std::abs(got - output.expected.at(at));
    if (!std::isfinite(error) || allowed == 0) continue;
    const int bits = info_of(output.got.dtype).format.fraction_bits;
    errors += std::pow(error / allowed, 2);
    residuals += std::pow(residual / allowed, 2);
    roundings += std::pow(std::ldexp(std::abs(got) + evidence.sizes[index], -bits) / allowed, 2);
  }
  // An error that is just over the bound is within it of many wrong answers.
  const bool is_close = residuals <= errors / 900 || (residuals <= roundings && residuals <= errors / 16);
  return is_close && unknown <= match.wrong ? std::optional(match) : std::nullopt;
}

/// Sets a hypothesis's unknown by least squares on a few wrong elements.
void fit_unknown(Hypothesis& hypothesis, const Evidence& evidence) {
  constexpr int most_steps = 12;
  constexpr size_t fitted_elements = 4;
  double& value = *hypothesis.unknown;
  double last_misfit = HUGE_VAL;
  for (int step = 0; step < most_steps; ++step) {
    const double change = 1e-5 * value;
    const Prediction here = hypothesis.predict(evidence.seen.inputs, value);
    const Prediction beside = hypothesis.predict(evidence.seen.inputs, value + change);
    double along = 0;
    double slopes = 0;
    double misfit = 0;
    for (size_t i = 0; i < std::min(fitted_elements, evidence.elements.size()); ++i) {
      const Observation::Output& output = evidence.seen.outputs[evidence.elements[i].output];
      const int64_t at = evidence.elements[i].at;
      const double predicted = here(output.name, at).value_or(NAN);
      const double slope = (beside(output.name, at).value_or(NAN) - predicted) / change;
      along += slope * (output.got.at(at) - predicted);
      slopes += slope * slope;
      misfit += std::pow(output.got.at(at) - predicted, 2);
    }
    if (!(misfit < 0.9 * last_misfit) || !std::isfinite(along / slopes)) return;
    last_misfit = misfit;
    value = (value + along / slopes) * value > 0 ? value + along / slopes : value / 8;
  }
}

bool holds_for(const Hypothesis& hypothesis, const Evidence& evidence, Match* total = nullptr) {
  const std::optional<Match> match =
      match_of(evidence, hypothesis.predict(evidence.seen.inputs, hypothesis.unknown.value_or(0)));
  if (match && total != nullptr) *total = {total->wrong + match->wrong, total->telling + match->telling};
  return match.has_value();
}

/// Most matches after the first are the same mistake in other words. But two inputs may play the same part, and loops
/// that differ may coincide at one size.
bool is_another_cause(const Hypothesis& hypothesis, const Hypothesis& first) {
  if (first.edit == nullptr)
    return !first.unknown && !first.kind.ends_with("ignored") && first.kind != "input_rounded" &&
           hypothesis.text != first.text;
  const auto without_numbers = [](std::string text) {
    std::erase_if(text, [](char c) { return c >= '0' && c <= '9'; });
    return text;
  };
  return hypothesis.kind == "wrong_loop" && hypothesis.edit->lines == first.edit->lines &&
         without_numbers(hypothesis.edit->text) != without_numbers(first.edit->text);
}

class HypothesisSearch {
 public:
  explicit HypothesisSearch(const Experiment& experiment)
      : experiment_(experiment), first_(experiment.first()), launches_(experiment) {}

  std::vector<Finding> run() {
    std::vector<Hypothesis> altered = alterations();
    std::vector<Hypothesis> edited = edits();
    // What needs a fitted number is the last resort.
    for (const bool is_fitted : {false, true}) {
      for (const bool is_edit : {is_fitted, !is_fitted}) {
        std::vector<Hypothesis> tried;
        std::ranges::copy_if(is_edit ? edited : altered, std::back_inserter(tried),
                             [&](auto& each) { return each.unknown.has_value() == is_fitted; });
        std::vector<Hypothesis> kept = filter(std::move(tried), is_edit);
        // Those that are left are few, and get launches of their own.
        const LaunchBudget left = std::exchange(launches_, LaunchBudget(experiment_));
        std::vector<Finding> findings = confirm(std::move(kept));
        launches_ = left;
        if (!findings.empty()) return findings;
      }
    }
    if (launches_.is_spent() || passes_ > most_edit_passes)
      experiment_.result.note("the problem is too large for all the tests of a diagnosis; a smaller shape allows more");
    return {};
  }

 private:
  [[nodiscard]] std::vector<Hypothesis> alterations() {
    const Workload& workload = experiment_.workload();
    std::vector<ScalarValues> scalars;
    for (const auto& [name, value] : workload.instance.scalars)
      scalars.push_back(
          {name, value, find_named(workload.spec.problem.scalars, name)->value.number(workload.instance.scope)});
    std::vector<Hypothesis> all;
    for (const Alteration& alteration : list_alterations(first_.seen.inputs, scalars)) {
      const auto predict = [&workload, &reference = experiment_.checker.reference, &launches = launches_, alteration](
                               Arrays inputs, double unknown) -> Prediction {
        if (!launches.take()) fail(Status::timeout, {}, "no launch is left");
        Instance instance = workload.instance;
        if (alteration.change) alteration.change(inputs, unknown);
        if (alteration.scalar)
          instance.scope.values[alteration.scalar->name] = alteration.guess ? unknown : alteration.scalar->value;
        const Arrays outputs =
            alteration.scalar ? reference.outputs_for(inputs, instance) : reference.outputs_for(inputs);
        return [outputs](const std::string& output, int64_t at) { return outputs.at(output).at(at); };
      };
      all.push_back({alteration.kind, alteration.text, predict, alteration.guess});
    }
    return all;
  }

  /// Whether the evaluator gives what the reference did, and so has understood it.
  bool read_reference() {
    const Workload& workload = experiment_.workload();
    const PlanSpec& plan = *workload.spec.problem.reference;
    Scope scope = scope_with(plan, workload.instance, {});
    scope.tensors = experiment_.checker.reference.plan().tensors;
    Evaluator evaluator(code_.emplace(plan, scope), first_.seen.inputs, {.most_passes = most_element_passes});
    return std::ranges::all_of(first_.elements, [&](const Evidence::Element& element) {
      const Observation::Output& output = first_.seen.outputs[element.output];
      const double value = evaluator.value(output.name, element.at);
      most_passes_ = std::max(most_passes_, 6 * evaluator.passes);
      return output.bound.error(DType::f64, value, output.expected.at(element.at)) <= output.allowed(element.at) / 8;
    });
  }

  /// `has_read_outside`, if not null, is set by a prediction that needed the padding.
  [[nodiscard]] Hypothesis with_edit(const Edit& edit, Padding padding, bool* has_read_outside = nullptr) const {
    constexpr auto paddings = std::to_array<std::string_view>(
        {"", ", and the nearest element read beyond an edge",
         ", and reads beyond an edge landing in the next row or the last", ", and reads beyond an edge wrapping around",
         ", and reads beyond an edge mirrored", ""});
    const auto predict = [=, this, &edit](const Arrays& inputs, double unknown) -> Prediction {
      const auto code = std::make_shared<ReferenceCode>(edited(*code_, edit, unknown));
      const bool is_first = &inputs == &first_.seen.inputs;
      const auto evaluator =
          std::make_shared<Evaluator>(*code, inputs,
                                      Evaluator::Options{padding, experiment_.workload().instance.dtype != DType::f64,
                                                         most_passes_ * (is_first ? 1 : 16), &passes_});
      return
          [code, evaluator, padding, has_read_outside](const std::string& output, int64_t at) -> std::optional<double> {
            const double value = evaluator->value(output, at);
            if (has_read_outside != nullptr) *has_read_outside = evaluator->has_read_outside;
            if (padding == Padding::nan && evaluator->has_read_outside && std::isnan(value)) return std::nullopt;
            return value;
          };
    };
    const std::string place =
        edit.lines.empty() ? "" : kiln::format(" (line{} {})", contains(edit.lines, ",") ? "s" : "", edit.lines);
    return {edit.kind, kiln::format("{}{}{}", edit.text, place, paddings.at(static_cast<size_t>(padding))), predict,
            edit.guess, &edit};
  }

  std::vector<Hypothesis> edits() {
    bool is_understood = false;
    attempt([&] { is_understood = read_reference(); });
    if (!is_understood) return {};
    edits_ = list_edits(*code_, experiment_.workload().instance.dims);
    edits_.insert(edits_.begin(),
                  {"overflow", "its intermediate values overflowing or underflowing as they do in float"});
    std::vector<Hypothesis> all;
    for (const Edit& edit : edits_) all.push_back(with_edit(edit, Padding::zero));
    return all;
  }

  /// Whether it holds for the wrong launch, once its unknown or its padding has been chosen.
  bool adapt(Hypothesis& hypothesis) const {
    if (hypothesis.unknown) {
      fit_unknown(hypothesis, first_);
      if (!holds_for(hypothesis, first_)) return false;
      const double fitted = *hypothesis.unknown;
      for (int digits = 1; digits < 8; ++digits) {
        hypothesis.unknown = std::strtod(kiln::format("{:.{}g}", fitted, digits).c_str(), nullptr);
        if (std::abs(*hypothesis.unknown / fitted - 1) < 3e-4 && holds_for(hypothesis, first_)) break;
      }
      hypothesis.text = replace_all(hypothesis.text, unknown_number, kiln::format("{:g}", *hypothesis.unknown));
      return true;
    }
    if (hypothesis.edit == nullptr) return holds_for(hypothesis, first_);
    for (const Padding padding :
         {Padding::zero, Padding::nearest, Padding::next_row, Padding::wrapped, Padding::mirrored, Padding::nan}) {
      bool has_read_outside = false;
      if (holds_for(with_edit(*hypothesis.edit, padding, &has_read_outside), first_))
        return hypothesis = with_edit(*hypothesis.edit, padding), true;
      if (!has_read_outside) break;
    }
    return false;
  }

  std::vector<Hypothesis> filter(std::vector<Hypothesis> tried, bool is_edit) {
    std::vector<int> holds(tried.size());
    // The reference may well refuse altered inputs, and an edit may not parse. Then they are not the explanation.
    const auto try_one = [&](int64_t i) { attempt([&] { holds[i] = int{adapt(tried[i])}; }); };
    // In batches, so that the order of the threads does not decide which are tried.
    constexpr int64_t batch = 16;
    for (int64_t first = 0; is_edit && first < std::ssize(tried) && passes_ <= most_edit_passes; first += batch)
      parallel_for(std::min(batch, std::ssize(tried) - first), [&](int64_t i) { try_one(first + i); });
    for (int64_t i = 0; !is_edit && i < std::ssize(tried) && !experiment_.guarded.device().is_lost(); ++i) try_one(i);

    std::vector<Hypothesis> kept;
    for (size_t i = 0; i < tried.size(); ++i) {
      if (holds[i] != 0) kept.push_back(std::move(tried[i]));
    }
    return kept;
  }

  const Evidence* new_evidence(uint64_t number, const Variation& variation) {
    if (!later_.contains(number)) later_.emplace(number, experiment_.observe_new(number, variation));
    const std::optional<Evidence>& evidence = later_.at(number);
    return evidence ? &*evidence : nullptr;
  }

  static bool still_holds(const Hypothesis& hypothesis, const Evidence& evidence, Match* total = nullptr) {
    bool holds = false;
    attempt([&] { holds = holds_for(hypothesis, evidence, total); });
    return holds;
  }

  /// Those that hold on new inputs of the same kind, and then on the most other kinds.
  std::vector<Finding> confirm(std::vector<Hypothesis> kept) {
    const int64_t enough = is_floating(experiment_.failure().got.dtype) ? 3 : 12;
    const VerifyResult& result = experiment_.result;
    // Where the wrong values are NaN or 0, hundreds may be left, of which ordinary inputs rule out most at once.
    constexpr size_t most_kept = 32;
    const Evidence* ordinary = kept.size() > most_kept ? new_evidence(100, {}) : nullptr;
    if (ordinary != nullptr) std::erase_if(kept, [&](const Hypothesis& each) { return !still_holds(each, *ordinary); });
    kept.resize(std::min(kept.size(), most_kept));
    bool is_telling = true;
    std::erase_if(kept, [&](const Hypothesis& hypothesis) {
      Match total;
      bool holds = still_holds(hypothesis, first_, &total);
      for (uint64_t number = 1; holds && number <= (total.wrong < enough ? 16U : 1U); ++number) {
        const Evidence* evidence = new_evidence(number, {result.input_scale, result.pattern});
        holds = evidence == nullptr || still_holds(hypothesis, *evidence, &total);
      }
      if (!holds || total.wrong < enough) return true;
      is_telling = is_telling && total.telling > 0;
      return false;
    });

    const auto variations = std::to_array<Variation>(
        {{}, {32}, {1e-3}, {1, "offset"}, {1, "negative_offset"}, {1, "negative"}, {1, "edges"}, {1, "ties"}});
    for (size_t i = 0; i < variations.size() && (kept.size() > 1 || (i == 0 && !is_telling)); ++i) {
      const Evidence* evidence = new_evidence(100 + i, variations.at(i));
      std::vector<Hypothesis> better;
      if (evidence != nullptr)
        std::ranges::copy_if(kept, std::back_inserter(better),
                             [&](auto& each) { return still_holds(each, *evidence); });
      // On special values, the variant's own rounding may be too much for any of them.
      if (!better.empty() || (i == 0 && evidence != nullptr)) kept = std::move(better);
    }
    // Many mistakes give NaN or 0.
    if (kept.empty() || (!is_telling && kept.size() > most_untelling)) return {};

    const bool is_fitted = kept[0].edit != nullptr && kept[0].unknown;
    std::vector<Finding> findings{
        {.kind = kept[0].kind, .text = "it matches the reference with " + kept[0].text, .is_exact = !is_fitted}};
    if (is_fitted)
      findings[0].text += ", though that number was fitted, and may stand for an expression of the dims or scalars";
    const auto other =
        std::ranges::find_if(kept, [&](const Hypothesis& each) { return is_another_cause(each, kept[0]); });
    if (other != kept.end()) findings.push_back({other->kind, "it also matches the reference with " + other->text});
    return findings;
  }

  const Experiment& experiment_;
  Evidence first_;
  std::map<uint64_t, std::optional<Evidence>> later_;
  std::optional<ReferenceCode> code_;
  std::vector<Edit> edits_;
  double most_passes_ = 1 << 12;
  LaunchBudget launches_;
  mutable std::atomic<int64_t> passes_ = 0;
};

}  // namespace

std::vector<Finding> find_matching_changes(const Experiment& experiment) { return HypothesisSearch(experiment).run(); }

}  // namespace kiln
