#include "report/render.hpp"
#include "report/csv.hpp"
#include "report/html.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kiln {

namespace {

template <class Result>
std::string render_as(const Result& result, ReportForm form) {
  // A result with no printers of its own is shown as a run that has stopped early.
  if constexpr (!requires { to_text(result); }) {
    return render_as(as_run(result), form);
  } else {
    return form == ReportForm::text ? to_text(result) : form == ReportForm::json ? to_json(result) : to_html(result);
  }
}

}  // namespace

std::string render(const JobResult& result, ReportForm form) {
  if (form != ReportForm::csv) return std::visit([&](const auto& held) { return render_as(held, form); }, result);
  const auto* series = part_of<SeriesResult>(result);
  return series != nullptr ? to_csv(*series) : "";
}

}  // namespace kiln
