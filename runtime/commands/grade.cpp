#include "commands/grade.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <mutex>

#include <boost/algorithm/string/predicate.hpp>

#include "base/pack.hpp"
#include "base/text.hpp"
#include "commands/request_files.hpp"
#include "compile/stored_binary.hpp"
#include "os/elf.hpp"
#include "os/parallel.hpp"
#include "os/process.hpp"
#include "spec/bundled.hpp"

namespace kiln {
namespace {

/// In order of precedence, since a spec's kernels may lie beside it under the same name.
constexpr std::array<std::string_view, 4> candidate_endings{".yaml", ".py", ".cu", ".cpp"};

std::vector<double> read_factors(const std::vector<std::string>& words) {
  std::vector<double> factors;
  for (const std::string& word : words) {
    double& factor = factors.emplace_back(-1);
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data(), end, factor).ptr != end || factor < 0 || !std::isfinite(factor)) {
      reject({}, "--faster takes numbers of 0 or more, not '{}'", word);
    }
  }
  return words.empty() ? std::vector{1.0, 2.0} : factors;
}

bool is_named_after(const std::string& stem, const Spec& problem) {
  return boost::iequals(stem, problem.name) ||
         (!problem.origin.empty() && boost::iequals(stem, base_name(problem.origin)));
}

/// The file for each problem that has one, by the problem's name.
std::map<std::string, std::string> find_candidates(const std::string& folder, Answer& answer) {
  if (!std::filesystem::is_directory(folder)) reject({}, "there is no folder '{}'", folder);
  const std::vector<Spec> problems = bundled_problems({});
  const std::vector<std::string> names = list_folder(folder);
  std::map<std::string, std::string> files;
  for (const std::string_view ending : candidate_endings) {
    for (const std::string& name : names) {
      if (!name.ends_with(ending) || name.starts_with('.')) continue;
      const std::string stem = name.substr(0, name.size() - ending.size());
      const auto problem = std::ranges::find_if(problems, [&](const Spec& each) { return is_named_after(stem, each); });
      if (problem == problems.end()) {
        const std::string hint = suggestion(stem, names_of(problems));
        answer.warn(
            kiln::format("{} is named after no problem, and is left out{}", name, hint.ends_with('?') ? hint : ""));
      } else if (const auto [taken, is_first] = files.emplace(problem->name, path_in(folder, name));
                 !is_first && !taken->second.ends_with(".yaml")) {
        answer.warn(
            kiln::format("{} is left out, since {} is for {} too", name, base_name(taken->second), problem->name));
      }
    }
  }
  return files;
}

SubmitRequest request_for(SubmitRequest request, const Spec& problem, const std::string& file) {
  if (file.ends_with(".yaml")) {
    request.spec = file;
    request.problem = problem.name;
  } else {
    request.spec = problem.name;
    request.source.path = file;
  }
  if (find_named(problem.cases, request.case_name) == nullptr) request.case_name.clear();
  return request;
}

Grade grade_of(const SubmitResult& result) {
  Grade grade{.error = result.error, .device = result.device};
  const auto was_built = [](const RunResult& run) { return !run.kernels.empty() || run.checked; };
  grade.compiles =
      !result.error || (result.status() != Status::compile_error && std::ranges::any_of(result.runs, was_built));
  for (const Check& check : result.checks) {
    if (grade.replay.empty()) grade.replay = check.replay;
  }
  if (result.error || !result.submission) return grade;
  const RunResult& run = result.submission->run;
  grade.flags = result.submission->flags;
  if (run.time() != nullptr) grade.median_us = run.time()->median_us;
  if (run.baseline && run.baseline->time) grade.baseline_us = run.baseline->time->median_us;
  grade.speedup = run.speedup();
  return grade;
}

}  // namespace

Options options_of(GradeRequest& request) {
  Options each =
      without(options_of(static_cast<CheckRequest&>(request.each)),
              {"SPEC", "--variant", "--input", "--expect", "-D", "--no-tuning", "--source", "--under-sanitizer"});
  for (Option& option : each) option.rules.needs = {};  // each candidate is a --source
  std::ranges::find(each, "--case", &Option::flag)->help = "Start from this case, in the problems that have it";
  return Options{{"FOLDER",
                  "",
                  &request.folder,
                  "Sources that are named after problems, such as softmax.cu",
                  {.is_required = true}}} +
         options_of(request.filter) +
         Options{
             {"--faster",
              "",
              &request.factors,
              "Count the speed-ups above each of these; 1,2 by default",
              {.form = "FACTOR", .takes_commas = true}},
             {"--count-missing", "", &request.counts_missing, "Count a problem that has no source as failed"},
             {"--fresh", "", &request.fresh, "Grade again what has been graded already"},
             {"--sample-time", "", &request.each.sampling.seconds, "Seconds to spend on timing each"},
         } +
         each;
}

std::string Grade::status() const {
  return file.empty() ? "missing" : std::string(name_of(error ? error->status : Status::ok));
}

std::vector<GradeResult::Share> GradeResult::shares() const {
  std::vector<Share> all;
  const auto add = [&](const std::string& name, const auto& holds) {
    const int64_t count = std::ranges::count_if(grades, holds);
    all.push_back({name, count, static_cast<double>(count) / static_cast<double>(grades.size())});
  };
  if (grades.empty()) return all;
  add("compiles", &Grade::compiles);
  add("right", &Grade::is_right);
  if (all.back().count > 0 &&
      std::ranges::none_of(grades, [](const Grade& grade) { return grade.speedup.has_value(); }))
    return all;
  for (const double factor : factors) {
    add(kiln::format("fast_{:g}", factor), [&](const Grade& grade) {
      return grade.speedup.value_or(0) > factor && std::ranges::count(grade.flags, "implausible") == 0;
    });
  }
  return all;
}

GradeResult grade_folder(const GradeRequest& request, const Grader& grader, Cache& cache, const Progress& progress) {
  GradeResult result{{.spec = request.folder}, {}, read_factors(request.factors)};
  std::map<std::string, std::string> files = find_candidates(request.folder, result);
  std::vector<Spec> problems = bundled_problems(request.filter);
  if (std::ranges::none_of(problems, [&](const Spec& problem) { return files.contains(problem.name); })) {
    result.error =
        Error(Status::invalid_input,
              "no file in it is named after one of the problems, as softmax.cu is; see kiln list", {request.folder});
    return result;
  }
  if (!request.counts_missing)
    std::erase_if(problems, [&](const Spec& problem) { return !files.contains(problem.name); });
  const std::string& case_name = request.each.case_name;
  if (!case_name.empty() &&
      std::ranges::none_of(problems, [&](const Spec& problem) { return find_named(problem.cases, case_name); })) {
    reject({}, "none of the problems has a case '{}'", case_name);
  }

  const std::string program = build_id(this_program());
  const auto grade_file = [&](const Spec& problem, const std::string& file) {
    const SubmitRequest asked = request_for(request.each, problem, file);
    const Digest key = sha256(pack(std::string("grade"), program, grader.devices, asked, files_to_send(asked)));
    if (const auto kept = request.fresh ? std::nullopt : cache.find(key)) {
      auto grade = unpack<Grade>(from_payload(*kept->bytes).log);
      grade.is_resumed = true;
      return grade;
    }
    Grade grade = grade_of(grader.submit(asked));
    // That says nothing of the candidate, and may have passed by the next time.
    if (!grade.error || grade.error->status != Status::environment_error)
      cache.store(key, to_payload({.entry = "(a grade)", .log = pack(grade)}));
    return grade;
  };

  result.grades.resize(problems.size());
  std::mutex mutex;
  size_t done = 0;
  const auto grade_problem = [&](int64_t i) {
    const Spec& problem = problems[i];
    Grade& grade = result.grades[i];
    const auto file = files.find(problem.name);
    if (file != files.end()) {
      if (auto error = attempt([&] { grade = grade_file(problem, file->second); })) grade.error = std::move(error);
      grade.file = file->second;
    }
    grade.problem = problem.name;
    grade.field = find_bundled_spec(problem.name)->field;
    const std::scoped_lock lock(mutex);
    ++done;
    if (!grade.is_resumed && !grade.file.empty())
      progress(kiln::format("[{}/{}] {}: {}", done, problems.size(), grade.problem, grade.status()), {});
  };
  parallel_for(std::ssize(problems), grade_problem, grader.at_once);

  for (const Grade& grade : result.grades) {
    if (grade.device) result.device = grade.device;
    if (grade.error && grade.error->status == Status::environment_error && !result.error) result.error = grade.error;
  }
  if (const int64_t resumed = std::ranges::count_if(result.grades, &Grade::is_resumed); resumed > 0) {
    result.note(
        kiln::format("{} from an earlier run; --fresh grades again", count_of(resumed, "grade is", "grades are")));
  }
  if (result.shares().size() == 2) result.note("nothing was timed, which takes a GPU");
  if (const auto warning = cache.take_warning()) result.warn(*warning);
  return result;
}

}  // namespace kiln
