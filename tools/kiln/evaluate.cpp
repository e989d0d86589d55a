// The commands that launch kernels.
#include <unistd.h>

#include <cstdio>

#include "commands.hpp"
#include "commands/request_files.hpp"
#include "os/process.hpp"
#include "report/csv.hpp"
#include "report/html.hpp"
#include "report/layout.hpp"
#include "service/workers/recovery.hpp"
#include "service/workers/supervisor.hpp"

namespace kiln {
namespace {

/// A page that cannot be written must not cost the answer, which may have taken minutes.
template <class Report>
Report with_page(Report report, const std::string& path) {
  clear_progress();
  if (path.empty()) return report;
  const auto failure = attempt([&] { write_file(path, {to_html(report)}); });
  if (!failure) report.note("wrote " + path);
  if (failure && report.error) report.warn(failure->what());
  if (!report.error) report.error = failure;
  return report;
}

int report_reply(const Reply& reply, const Invocation& invocation, const Console& console) {
  std::fputs(printable(reply.printed).c_str(), stderr);
  if (const auto* result = std::get_if<Result>(&reply.report))
    return console.report(with_page(*result, invocation.page));
  const Series series = with_page(std::get<Series>(reply.report), invocation.page);
  return invocation.csv ? console.report(series, to_csv(series)) : console.report(series);
}

Job job_of(const Invocation& invocation) { return {parse_verb(invocation.command).value(), invocation.request}; }

}  // namespace

int evaluate_command(const Invocation& invocation, Engine& engine, const Console& console) {
  return report_reply(perform_job(engine, job_of(invocation)), invocation, console);
}

int supervised_command(const Invocation& invocation, const Console& console) {
  Job job = job_of(invocation);
  const Control control{.progress = show_progress,
                        .print = [](std::string_view text) { write_all(STDERR_FILENO, text); }};
  if (!invocation.queue.empty()) {
    job.request.limits.trust.files = std::make_shared<SentFiles>(files_to_send(job.request));
    return report_reply(open_queue(invocation)->perform(job, control), invocation, console);
  }
  Supervisor supervisor(this_program(), {.cache_bytes = invocation.cache_bytes});
  return report_reply(perform_with_recovery(job, supervisor, control), invocation, console);
}

}  // namespace kiln
