#include "report/csv.hpp"

#include "base/text.hpp"
#include "report/layout.hpp"

namespace kiln {
namespace {

using Cells = std::vector<Named<std::string>>;

Cells cells_of(const RunResult& run) {
  const bool timed = run.time() != nullptr;
  const Measurement time = timed ? *run.time() : Measurement{};
  const auto figure = [&](bool known, double value) { return timed && known ? kiln::format("{:.6g}", value) : ""; };
  const RunResult::Floor floor = run.floor().value_or(RunResult::Floor{});
  return {{"spec", text_cell(run.spec)},
          {"case", text_cell(run.case_name)},
          {"dtype", std::string(run.dtype ? name_of(*run.dtype) : "")},
          {"dims", text_cell(describe_dims(run.dims))},
          {"variant", text_cell(run.variant)},
          {"params", text_cell(params_text(run))},
          {"automatic", run.automatic.value_or(false) ? "true" : "false"},
          {"status", std::string(name_of(run.status()))},
          {"checked", run.checked ? "true" : "false"},
          {"device_name", text_cell(run.device ? run.device->name : "")},
          {"l2", timed ? (time.warm_l2 ? "warm" : "cold") : ""},
          {"median_us", figure(true, time.median_us)},
          {"p10_us", figure(true, time.p10_us)},
          {"p90_us", figure(true, time.p90_us)},
          {"samples", figure(true, static_cast<double>(time.samples))},
          {"speedup", figure(run.speedup().has_value(), run.speedup().value_or(0))},
          {"gb_per_s", figure(true, run.bytes / time.median_us / 1e3)},
          {"gflop_per_s", figure(run.flops.has_value(), run.flops.value_or(0) / time.median_us / 1e3)},
          {"bound", run.ceilings ? (floor.is_compute ? "compute" : "memory") : ""},
          {"share_of_ceiling", figure(run.ceilings.has_value(), floor.microseconds / time.median_us)},
          {"message", text_cell(run.error ? run.error->what() : "")}};
}

}  // namespace

std::string text_cell(std::string text) {
  // A spreadsheet would take these for the start of a formula.
  if (text.find_first_of("=+-@\t") == 0) text.insert(text.begin(), '\'');
  text = printable(text);
  return text.find_first_of(",\"\n") == std::string::npos ? text : '"' + replace_all(text, "\"", "\"\"") + '"';
}

std::string to_csv(const SeriesResult& series) {
  std::string text = join(names_of(cells_of({})), ",") + "\n";
  for (const RunResult& run : series.runs) {
    std::vector<std::string> values;
    for (auto& cell : cells_of(run)) values.push_back(std::move(cell.value));
    text += join(values, ",") + "\n";
  }
  return text;
}

}  // namespace kiln
