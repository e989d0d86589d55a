#include "verify/repair/repair.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "os/embedded.hpp"
#include "select/selection.hpp"
#include "source/python.hpp"
#include "source/unit.hpp"
#include "verify/diagnosis/code_operations.hpp"
#include "verify/hazards.hpp"
#include "verify/repair/geometry_edits.hpp"
#include "verify/repair/kernel_edits.hpp"
#include "verify/unusable_inputs.hpp"
#include "verify/verifier.hpp"

namespace kiln {
namespace {

constexpr size_t most_source_tokens = 1 << 14;
constexpr size_t most_options = 3000;
/// The threads, and the passes of their loops, that are emulated for one trial.
constexpr int64_t most_repair_work = 1 << 24;
constexpr int most_switch_compiles = 5;
constexpr size_t most_filters = 5;
/// Those that are compiled as a user would write them: the best that the search leaves, and then changes of type.
constexpr size_t most_confirmed = 4;
constexpr size_t most_declarations = 6;

/// Both arrays are filled from one tensor before each launch. Its first element is the most passes of loops that the
/// launch may make, since an edited loop may not end.
constexpr std::string_view switch_prelude = R"(#include <math.h>
__constant__ int kiln_choices[{0}];
__device__ int kiln_passes_left[{0}];
__device__ bool kiln_count_pass() {{ if (atomicSub(kiln_passes_left, 1) < 0) __trap(); return true; }}
template <class kiln_type> __device__ kiln_type kiln_value(kiln_type);
__device__ int kiln_value(char), kiln_value(signed char), kiln_value(unsigned char), kiln_value(short),
    kiln_value(unsigned short);
)";

/// A trial with its programs built, and the means to try other programs on it.
class TrialRunner {
 public:
  /// If it `excuses`, values that are too much for any kernel do not count against one.
  TrialRunner(const RepairTrial& trial, Builder& builder, Device& device, bool excuses)
      : trial_(trial),
        excuses_(excuses),
        builder_(builder),
        device_(device),
        verifier_(trial.workload, trial.request, builder, device, result_) {
    Chosen chosen = choose_variant(trial.workload, verifier_.plans(), builder, result_);
    program = std::move(chosen.program);
    verifier_.adopt(std::move(chosen.helpers));
    verifier_.skip_diagnosis();
    input_sets_.push_back(verifier_.first_inputs());
    if (verifier_.has_new_values()) input_sets_.push_back(verifier_.second_inputs());
  }

  [[nodiscard]] Program build(Plan plan) const {
    constexpr double most_seconds = 30;
    BuildOptions options = trial_.workload.build_options();
    options.limits.compile_seconds = std::min(options.limits.compile_seconds, most_seconds);
    return build_programs({std::move(plan)}, builder_, options)[0];
  }
  [[nodiscard]] GuardedProgram bind(const Program& other) const {
    return {other, device_, trial_.workload.launch_rules()};
  }

  /// Why it does not pass. Running out of time ends the search.
  std::optional<Error> objection(GuardedProgram& guarded) {
    for (Verifier::InputSet& input_set : input_sets_) {
      std::optional<Error> error = attempt([&] {
        guarded.load(input_set.inputs);
        guarded.run({});
        if (!excuses_) rule_out_quickly(guarded, input_set.checker);
        verifier_.verify(guarded, input_set, {}, result_);
      });
      if (error && error->status == Status::timeout) throw Error(*error);
      const auto ordinary_inputs = [&] { return verifier_.ordinary_inputs(input_set); };
      if (error && (!excuses_ || error->status == Status::runtime_error ||
                    !why_unusable({input_set.checker, false, false, guarded.plan(), ordinary_inputs}, result_)))
        return error;
    }
    return std::nullopt;
  }

  bool passes(Plan plan) {
    std::optional<Program> built;
    if (attempt([&] { built = build(std::move(plan)); })) return false;
    GuardedProgram guarded = bind(*built);
    return !objection(guarded) &&
           (trial_.request.allows_races ||
            !launch_watching_for_races(guarded, {.order = ThreadOrder::shuffled}, false, result_));
  }

  Program program;

 private:
  /// A verdict on a wrong output runs the reference again, to see whether the bound should be wider.
  void rule_out_quickly(const GuardedProgram& guarded, OutputChecker& checker) {
    if (checker.sample) return;
    const Arrays outputs = guarded.read(Role::output);
    const auto is_same = [&](const WrongOutput& known) {
      return !first_difference(known.got, outputs.at(known.output));
    };
    if (std::ranges::any_of(checker.failures(), is_same)) throw Error(Status::wrong_result, "it is unchanged");
    for (const auto& [name, expected] : checker.reference.expected()) {
      constexpr double hopeless = 16;
      const OutputBound bound = bound_for(trial_.workload, *find_named(trial_.workload.spec.problem.outputs, name),
                                          expected, summarise(expected), checker.reference.inputs());
      const Comparison comparison = compare(outputs.at(name), expected, bound);
      if (comparison.wrong > bound.mismatches && comparison.tolerance_used > hopeless)
        throw Error(Status::wrong_result, "it is far out");
    }
  }

  const RepairTrial& trial_;
  bool excuses_;
  Builder& builder_;
  Device& device_;
  VerifyResult result_;
  Verifier verifier_;
  std::deque<Verifier::InputSet> input_sets_;
};

/// The text of a step's `code` or `source`.
struct EditableSource {
  EditableSource(const Fragment& written, std::string code, Location start, std::string_view kernels, size_t first)
      : fragment(written), text(std::move(code)), where(std::move(start)), edits(text, kernels), first_choice(first) {}

  /// Puts other code in its place, wherever a plan has it.
  void replace_in(Plan& plan, const std::string& code, const Location& start) const {
    for (KernelSource& kernel : plan.kernels) {
      for (Fragment& each : kernel.fragments) {
        if (each.kind == fragment.kind && each.text == fragment.text) each = {Fragment::Kind::inline_code, code, start};
      }
    }
  }
  /// A name of its own tells its errors from those of other sources, and its folder finds its headers.
  [[nodiscard]] Location switchable_start() const { return {kiln::format("{}.{}", where.file, first_choice), 1}; }

  Fragment fragment;
  std::string text;
  Location where;
  KernelEdits edits;
  size_t first_choice;
};

class RepairSearch {
  struct Candidate {
    const EditableSource* source;
    const KernelEdit* edit;
  };

 public:
  RepairSearch(const std::deque<RepairTrial>& trials, Builder& builder, Device& host, EditRank last_rank)
      : trials_(trials), builder_(builder), host_(host), last_rank_(last_rank) {}

  std::optional<std::string> run() {
    const Plan& plan = runner(0).program.plan;
    GuardedProgram unchanged = runner(0).bind(runner(0).program);
    if (plan.reads_values || !runner(0).objection(unchanged)) return std::nullopt;
    read_sources(runner(0).program);
    std::vector<Candidate> switched;
    std::vector<Candidate> declarations;
    for (const EditableSource& source : sources_) {
      for (const KernelEdit& edit : source.edits.edits) {
        const bool is_type = source.edits.sites[edit.choices[0].site].kind == EditSite::Kind::declaration;
        if (edit.rank <= last_rank_) (is_type ? declarations : switched).push_back({&source, &edit});
      }
    }
    const auto likeliest_first = [](const Candidate& each) {
      return std::tuple(each.edit->rank, each.source->first_choice, each.edit);
    };
    std::ranges::sort(switched, {}, likeliest_first);
    if (auto found = repair_geometry(plan)) return found;
    for (size_t i = 0; i < std::min(trials_.size(), most_filters) && switched.size() > (i == 0 ? 0 : 1); ++i)
      filter(i, switched);
    std::ranges::sort(switched, {}, [&, kept = switched](const Candidate& each) {
      const auto outdoes = [&](const Candidate& other) {
        return other.source == each.source && each.source->edits.is_outdone(*each.edit, *other.edit);
      };
      return std::pair(std::ranges::any_of(kept, outdoes), likeliest_first(each));
    });
    switched.resize(std::min(switched.size(), most_confirmed));
    declarations.resize(std::min(declarations.size(), most_declarations));
    switched.insert(switched.end(), declarations.begin(), declarations.end());
    for (const Candidate& each : switched) {
      const EditableSource& source = *each.source;
      const std::string edited = source.edits.edited(*each.edit);
      if (!passes_all([&](Plan& changed) { return source.replace_in(changed, edited, source.where), true; })) continue;
      const int line = lines_before(source.edits.sites[each.edit->choices[0].site].text, source.text);
      return kiln::format("it passes with {} ({}{})", each.edit->words, each.edit->choices.size() > 1 ? "from " : "",
                          to_string(Location{source.where.file, source.where.line + line}));
    }
    return std::nullopt;
  }

 private:
  TrialRunner& runner(size_t trial) {
    return runners_.try_emplace(trial, trials_[trial], builder_, host_, trial > 0).first->second;
  }

  /// `change` gives false for a plan that it does not apply to.
  bool passes_all(const std::function<bool(Plan&)>& change) {
    for (size_t i = 0; i < trials_.size(); ++i) {
      Plan plan = runner(i).program.plan;
      if (change(plan) && !runner(i).passes(std::move(plan))) return false;
    }
    return true;
  }

  std::optional<std::string> repair_geometry(const Plan& plan) {
    const bool reads_y =
        std::ranges::any_of(sources_, [](auto& source) { return contains(source.text, "blockIdx.y"); });
    for (const GeometryEdit& edit : list_geometry_edits(plan, reads_y)) {
      if (passes_all([&](Plan& changed) { return edit.apply(changed); }))
        return kiln::format("it passes with {} ({})", edit.words, to_string(edit.where));
    }
    return std::nullopt;
  }

  void read_sources(const Program& program) {
    const std::string names = join(names_of(program.plan.kernels));
    const Limits& limits = trials_[0].request.limits;
    size_t options = 0;
    for (size_t i = 0; i < program.kernels.size(); ++i) {
      for (const Fragment& fragment : program.plan.kernels[i].fragments) {
        const auto is_known = [&](const EditableSource& source) { return source.fragment.text == fragment.text; };
        if (fragment.kind == Fragment::Kind::generated || !program.plan.kernels[i].interface.empty() ||
            std::ranges::any_of(sources_, is_known))
          continue;
        const bool is_file = fragment.kind == Fragment::Kind::file;
        const Location start = is_file ? Location{find_source(fragment, limits.trust), 1} : fragment.where;
        if (is_python_path(start.file)) continue;
        const std::string text =
            is_file ? read_text(start.file, {limits.source_bytes, "--max-source-bytes"}, limits.trust) : fragment.text;
        if (tokenise(text).size() > most_source_tokens) continue;
        choices_ += sources_.emplace_back(fragment, text, start, names, choices_).edits.sites.size();
      }
    }
    // The likeliest, where there are too many to compile.
    std::multimap<EditRank, EditSite::Option*> ranked;
    for (EditableSource& source : sources_) {
      for (EditSite& site : source.edits.sites) {
        for (EditSite::Option& option : site.options) ranked.emplace(option.rank, &option);
      }
    }
    // Edits of any rank may leave an assignment out.
    for (const auto& [rank, option] : ranked)
      option->compiles = (++options <= most_options && rank <= last_rank_) || option->text == no_effect;
  }

  /// Gives whether any of the errors is in an option, which is from then on left out.
  bool leave_out_errors(const std::string& log) {
    bool has_left_out = false;
    for (EditableSource& source : sources_) {
      const auto lines = source.edits.switchable(source.first_choice).lines;
      const std::string file = source.switchable_start().file + ":";
      for (std::string_view row : split(log, '\n')) {
        if (!row.starts_with(file) || !contains(row, ": error")) continue;
        row.remove_prefix(file.size());
        const auto line = static_cast<size_t>(parse_integer(row.substr(0, row.find(':'))).value_or(0) - 1);
        const std::optional<KernelEdit::Choice> owner = line < lines.size() ? lines[line] : std::nullopt;
        if (!owner) continue;
        std::vector<EditSite::Option>& options = source.edits.sites[owner->site].options;
        for (size_t i = 0; i < options.size(); ++i)
          options[i].compiles = options[i].compiles && owner->option != i && owner->option != options.size();
        has_left_out = true;
      }
    }
    return has_left_out;
  }

  std::optional<Program> build_switchable(const TrialRunner& trial) {
    std::optional<Program> built;
    for (int round = 0; round < most_switch_compiles; ++round) {
      Plan plan = trial.program.plan;
      for (const EditableSource& source : sources_)
        source.replace_in(plan, source.edits.switchable(source.first_choice).text, source.switchable_start());
      plan.tensors.push_back({"kiln_choices", DType::i32, {static_cast<int64_t>(choices_)}, Role::input});
      for (KernelSource& kernel : plan.kernels) {
        if (!kernel.interface.empty()) continue;
        kernel.fragments.insert(kernel.fragments.begin(),
                                {.text = kiln::format(switch_prelude, choices_), .where = kernel.where});
        kernel.symbols.insert(kernel.symbols.end(), {"kiln_choices", "kiln_passes_left"});
        kernel.options.emplace_back("--ptxas-options=-O0");
        kernel.compiler = "nvrtc";
      }
      for (Step& step : plan.steps) {
        if (auto* launch = std::get_if<Launch>(&step.action);
            launch != nullptr && plan.kernels[launch->kernel].interface.empty())
          launch->constants.insert(launch->constants.end(), 2,
                                   whole_view(plan.tensors.size() - 1, {.tensors = plan.tensors}));
      }
      const std::optional<Error> error = attempt([&] { built = trial.build(std::move(plan)); });
      if (!error || !leave_out_errors(error->detail)) break;
    }
    return built;
  }

  /// Keeps those that pass a trial.
  void filter(size_t index, std::vector<Candidate>& candidates) {
    TrialRunner& trial = runner(index);
    const std::optional<Program> program = build_switchable(trial);
    if (!program) return index == 0 ? candidates.clear() : void();
    GuardedProgram guarded = trial.bind(*program);
    const auto objection = [&](const Candidate* candidate, int64_t most_passes) {
      std::vector<int64_t> choices(choices_);
      choices[0] = most_passes;
      for (const auto& [site, option] :
           candidate != nullptr ? candidate->edit->choices : std::vector<KernelEdit::Choice>())
        choices[candidate->source->first_choice + site] = static_cast<int64_t>(option) + 1;
      guarded.load(
          {{"kiln_choices", tabulate(DType::i32, {std::ssize(choices)}, [&](int64_t i) { return choices[i]; })}});
      return trial.objection(guarded);
    };
    int64_t work = 256;
    for (const Step& step : program->plan.steps) {
      if (const auto* launch = std::get_if<Launch>(&step.action))
        work += static_cast<int64_t>(launch->geometry.grid.volume() * launch->geometry.block.volume());
    }
    for (std::optional<Error> error;
         work < most_repair_work && (error = objection(nullptr, work)) && contains(error->what(), "__trap");)
      work *= 2;
    std::vector<Candidate> kept;
    for (size_t i = 0; i < std::min<size_t>(candidates.size(), most_repair_work / work); ++i) {
      // The mistake may be that a loop does not run at all.
      if (!objection(&candidates[i], std::max<int64_t>(8 * work, 1 << 16))) kept.push_back(candidates[i]);
    }
    candidates = std::move(kept);
  }

  const std::deque<RepairTrial>& trials_;
  Builder& builder_;
  Device& host_;
  EditRank last_rank_;
  std::map<size_t, TrialRunner> runners_;
  std::deque<EditableSource> sources_;
  size_t choices_ = 1;
};

}  // namespace

bool may_have_repair(const VerifyResult& failure) {
  if (failure.status() == Status::runtime_error) return !contains(failure.error->what(), "race on byte");
  if (failure.diagnoses.empty()) return false;
  const std::vector<Finding>& findings = failure.diagnoses[0].findings;
  return findings.empty() || !is_among(findings[0].kind, "race unset_read stale nondeterministic");
}

void add_repair(const std::deque<RepairTrial>& trials, Builder& builder, Device& host, VerifyResult& failure) {
  // An odd edit may only work around a cause that is known, which then says more.
  const auto is_known = [](const Finding& finding) {
    return finding.is_exact || is_among(finding.kind, "missing_rescale cancellation overflow unclamped");
  };
  const bool has_cause = !failure.diagnoses.empty() && std::ranges::any_of(failure.diagnoses[0].findings, is_known);
  const std::optional<std::string> repair =
      RepairSearch(trials, builder, host, has_cause ? EditRank::usual : EditRank::far_fetched).run();
  if (!repair) return;
  std::string message = failure.error->what();
  if (!failure.diagnoses.empty()) {
    std::vector<Finding>& findings = failure.diagnoses[0].findings;
    if (!findings.empty()) message = replace_all(message, "; " + findings[0].text, "");
    findings.insert(findings.begin(), {"repair", *repair});
  }
  failure.error = failure.error->with_message(message + "; " + *repair);
}

}  // namespace kiln
