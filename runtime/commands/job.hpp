// The commands that a worker process can do, whether it is a child or is on another machine.
#pragma once

#include <variant>
#include "commands/bench.hpp"
#include "commands/check.hpp"
#include "commands/compile.hpp"
#include "commands/outline.hpp"
#include "commands/profile.hpp"
#include "commands/run.hpp"
#include "commands/submit.hpp"
#include "commands/tune.hpp"

namespace kiln {

/// The one list of them. Each request has a `name`, a `Result` type, `options_of` and `perform`.
using Job = std::variant<RunRequest, CompileRequest, CheckRequest, ProfileRequest, SubmitRequest, BenchRequest,
                         TuneRequest, OutlineRequest>;

template <class... Requests>
std::variant<typename Requests::Result...> results_for(const std::variant<Requests...>&);

/// The result of a job has the same index as the job.
using JobResult = decltype(results_for(Job{}));

/// One of each kind, with its defaults.
std::vector<Job> blank_jobs();
/// Fails if no command has this name.
Job blank_job(std::string_view name);
/// A result of the kind that the job gives, with nothing in it.
JobResult blank_result(const Job& job);

std::string_view name_of(const Job& job);
Options job_options(Job& job);

/// The part of a job or a result that has this type, which may be a base of its own; null if it has none.
template <class Part, class Variant>
auto* part_of(Variant& variant) {
  using Pointer = std::conditional_t<std::is_const_v<Variant>, const Part*, Part*>;
  const auto as_part = [](auto& held) -> Pointer {
    if constexpr (std::is_convertible_v<decltype(&held), Pointer>) return &held;
    return nullptr;
  };
  return std::visit(as_part, variant);
}

Request& request_of(Job& job);
const Request& request_of(const Job& job);
Answer& answer_of(JobResult& result);
const Answer& answer_of(const JobResult& result);

}  // namespace kiln
