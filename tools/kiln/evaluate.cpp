// The commands that launch kernels.
#include "commands.hpp"
#include "report/csv.hpp"
#include "report/html.hpp"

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

}  // namespace

int evaluate_command(const Invocation& invocation, Engine& engine, const Console& console) {
  const std::string& command = invocation.command;
  const Request& request = invocation.request;
  if (command == "run") return console.report(engine.run(request));
  if (command == "profile") return console.report(with_page(engine.profile(request), invocation.page));
  const auto survey = command == "check" ? &Engine::check : command == "bench" ? &Engine::bench : &Engine::tune;
  const Series series = with_page((engine.*survey)(request), invocation.page);
  return invocation.csv ? console.report(series, to_csv(series)) : console.report(series);
}

}  // namespace kiln
