#include "commands/job.hpp"

namespace kiln {

namespace {

template <class... Requests>
std::vector<Job> one_of_each(std::type_identity<std::variant<Requests...>>) {
  return {Requests{}...};
}

}  // namespace

std::vector<Job> blank_jobs() { return one_of_each(std::type_identity<Job>{}); }

Job blank_job(std::string_view name) {
  for (Job& job : blank_jobs()) {
    if (name_of(job) == name) return std::move(job);
  }
  fail(Status::unsupported, {}, "this release of Kiln has no command '{}'", name.substr(0, 64));
}

JobResult blank_result(const Job& job) {
  return std::visit([]<class Asked>(const Asked&) { return JobResult(std::in_place_type<typename Asked::Result>); },
                    job);
}

std::string_view name_of(const Job& job) {
  return std::visit([](const auto& request) { return request.name; }, job);
}

Options job_options(Job& job) {
  return std::visit([](auto& request) { return options_of(request); }, job);
}

Request& request_of(Job& job) { return *part_of<Request>(job); }

const Request& request_of(const Job& job) { return *part_of<Request>(job); }

Answer& answer_of(JobResult& result) { return *part_of<Answer>(result); }

const Answer& answer_of(const JobResult& result) { return *part_of<Answer>(result); }

}  // namespace kiln
