#include "report/html.hpp"

#include "base/text.hpp"
#include "report/charts.hpp"
#include "report/layout.hpp"
#include "report/text.hpp"
#include "report/text_parts.hpp"

namespace kiln {
namespace {

/// In one chart.
constexpr size_t most_bars = 48;

constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang='en'><head><meta charset='utf-8'>
<meta name='viewport' content='width=device-width, initial-scale=1'>
<meta http-equiv='Content-Security-Policy' content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1c2430; --paper: #fff; --shade: #eef1f5; --line: #d5dae2; }
@media (prefers-color-scheme: dark) { :root { --ink: #e3e8ef; --paper: #14181e; --shade: #232a33; --line: #39424e; } }
body { max-width: 900px; margin: 2em auto; padding: 0 1em; font: 15px/1.45 system-ui, sans-serif; color: var(--ink);
       background: var(--paper); overflow-wrap: anywhere; }
h1 span { padding: .1em .5em; border-radius: .3em; color: #fff; font-size: .65em; vertical-align: middle; background: #c0392b; }
h1 .ok { background: #1e7e46; }
h2 { margin-top: 1.6em; border-bottom: 1px solid var(--line); }
h3 { margin-bottom: .3em; font-size: 1em; }
pre { padding: 1em; background: var(--shade); font-size: 12px; white-space: pre-wrap; }
svg { width: 100%; font: 11px ui-monospace, monospace; fill: var(--ink); }
.plain { fill: #4a86c5; } .best { fill: #1e9e5a; } .faint { fill: #9aa5b3; } .bad { fill: #d9402f; } .right { fill: var(--line); }
.ink { stroke: var(--ink); stroke-width: 1.5; } .grid { stroke: var(--line); }
</style>
)";

std::string element(std::string_view tag, const std::string& text) {
  return kiln::format("<{0}>{1}</{0}>\n", tag, escape_html(text));
}

std::string section(const std::string& title, const std::string& body) {
  return body.empty() ? "" : element("h2", title) + body;
}

std::string titled_bars(const std::string& title, std::vector<Bar> bars, double full_scale = 0) {
  if (bars.empty()) return "";
  const std::string cut = bars.size() > most_bars ? kiln::format(" (the first {} of {})", most_bars, bars.size()) : "";
  bars.resize(std::min(bars.size(), most_bars));
  return element("h3", title + cut) + bar_chart(bars, full_scale);
}

Bar time_bar(const std::string& label, const Measurement& time, std::string_view style) {
  return {label, time.median_us, format_time(time.median_us), style, time.p10_us, time.p90_us};
}

/// The bars of runs on one shape, then of what they are measured against.
std::vector<Bar> timing_bars(std::span<const RunResult> runs) {
  std::vector<Bar> bars;
  const RunResult* timed = nullptr;
  for (const RunResult& run : runs) {
    const std::string label = std::ranges::count(runs, run.variant, &RunResult::variant) > 1
                                  ? kiln::format("{}, finalist {}", run.variant, bars.size() + 1)
                                  : run.variant;
    if (run.time() == nullptr) {
      if (run.error) bars.push_back({label, 0, std::string(name_of(run.status())), "bad"});
      continue;
    }
    timed = &run;
    bars.push_back(time_bar(label, *run.time(), run.automatic.value_or(true) ? "best" : "plain"));
    if (const auto speedup = run.speedup()) bars.back().caption += kiln::format(", {:.2f}x", *speedup);
  }
  if (timed == nullptr) return {};
  const std::optional<Cost>& baseline = timed->baseline;
  if (baseline && baseline->time && std::ranges::count(runs, baseline->variant, &RunResult::variant) == 0) {
    bars.push_back(time_bar(baseline->variant + " (the baseline)", *baseline->time, "faint"));
  }
  if (const auto floor = timed->floor()) {
    bars.push_back({floor->is_compute ? "the floor: FLOPs at cuBLAS's rate" : "the floor: a copy", floor->microseconds,
                    format_time(floor->microseconds), "faint"});
  }
  return bars;
}

std::string timing_charts(std::span<const RunResult> runs) {
  std::string body;
  while (!runs.empty()) {
    const size_t count =
        std::ranges::find_if(runs, [&](const RunResult& run) { return run.case_name != runs[0].case_name; }) -
        runs.begin();
    body += titled_bars(runs[0].case_name + " " + values_text(runs[0]), timing_bars(runs.first(count)));
    runs = runs.subspan(count);
  }
  return body;
}

std::string search_chart(const Search& search) {
  std::vector<Bar> bars;
  for (const auto& [point, status, median_us, message] : search.record.trials) {
    const std::string label = to_string(point) + (point == search.record.untuned ? " (untuned)" : "");
    bars.push_back(status == Status::ok ? Bar{label, median_us, format_time(median_us), bars.empty() ? "best" : "plain"}
                                        : Bar{label, 0, std::string(name_of(status)), "bad"});
  }
  return titled_bars(search.case_name.empty() ? search.record.subject.spec : search.case_name, bars);
}

std::string step_charts(const Profile& profile) {
  std::vector<Bar> times;
  std::string stalls;
  for (const StepProfile& step : profile.steps) {
    if (step.microseconds) times.push_back({step.name, *step.microseconds, format_time(*step.microseconds)});
    std::vector<Bar> bars;
    for (const auto& [reason, percent] : step.counters.value_or(Counters{}).stalls) {
      if (percent >= 2) bars.push_back({reason, percent, kiln::format("{:.0f}%", percent)});
    }
    stalls += titled_bars("Why warps wait in " + step.name, bars, 100);
  }
  return titled_bars("Time", times) + stalls;
}

/// One for each dtype, since each has its own roof.
std::string rooflines(std::span<const RunResult> runs) {
  std::map<DType, std::pair<Roofline, std::vector<RoofPoint>>> charts;
  std::vector<Bar> bandwidths;
  for (const RunResult& run : runs) {
    if (run.time() == nullptr || !run.roof || !run.dtype) continue;
    const std::string label = run.variant + ", " + (run.case_name.empty() ? describe_dims(run.dims) : run.case_name);
    const std::string_view style = run.automatic.value_or(false) ? "best" : "plain";
    const double gb_per_s = run.bytes / run.time()->median_us / 1e3;
    if (const double intensity = run.intensity().value_or(0); intensity > 0) {
      charts[*run.dtype].first = *run.roof;
      charts[*run.dtype].second.push_back({label, intensity, intensity * gb_per_s, style});
      continue;
    }
    if (bandwidths.empty())
      bandwidths.push_back(
          {"the roof: a large copy", run.roof->gb_per_s, kiln::format("{:.0f} GB/s", run.roof->gb_per_s), "faint"});
    bandwidths.push_back({label, gb_per_s, kiln::format("{:.0f} GB/s", gb_per_s), style});
  }
  std::string body;
  for (const auto& [dtype, chart] : charts)
    body += element("h3", std::string(name_of(dtype))) + roofline_chart(chart.first, chart.second);
  body += titled_bars("Bandwidth alone, since the spec's 'work' gives no FLOPs", bandwidths);
  return body.empty() && !runs.empty() ? element("p", "Nothing was timed: that takes a GPU, and a right result.")
                                       : body;
}

std::string error_maps(std::span<const RunResult> runs) {
  std::string body;
  for (const RunResult& run : runs) {
    for (const auto& [output, elements, wrong, worst, findings, map] : run.diagnoses) {
      body += element("h3", kiln::format("{}, {}: {} of {} in '{}' wrong", run.variant, values_text(run), wrong,
                                         count_of(elements, "element"), output));
      body += "<ul>";
      for (const Finding& finding : findings) body += element("li", finding.text);
      body += "</ul>\n";
      if (map.cells.empty()) continue;
      body += error_map_chart(map);
      body += element("p", map.row_axes.empty()
                               ? kiln::format("Red is wrong. The elements are in order, {} to a row.", map.columns)
                               : kiln::format("Red is wrong. Down: {}. Across: {}.", map.row_axes, map.column_axes));
    }
  }
  return body;
}

std::string trial_charts(const CheckResult& series, bool of_time) {
  std::string body;
  for (const Check& check : series.checks) {
    std::vector<Bar> bars;
    for (const RunResult& run : series.runs) {
      if (run.variant != check.variant) continue;
      if (of_time && run.time() != nullptr) bars.push_back(time_bar(values_text(run), *run.time(), "plain"));
      if (of_time) continue;
      bars.push_back(
          run.error ? Bar{values_text(run), 1, std::string(name_of(run.status())), "bad"}
                    : Bar{values_text(run), run.tolerance_used(), kiln::format("{:.1f}%", 100 * run.tolerance_used())});
    }
    body += titled_bars(check.variant, bars, of_time ? 0 : 1);
  }
  return body;
}

std::string page(const Answer& answer, const std::string& sections, const std::string& text) {
  const std::string title = answer.spec.empty() ? "Kiln" : answer.spec;
  std::string html =
      kiln::format("{}{}</head><body>\n<h1>{} <span class='{}'>{}</span></h1>\n", page_head, element("title", title),
                   escape_html(title), name_of(answer.status()), name_of(answer.status()));
  if (answer.device) html += element("p", kiln::format("On {}: {}", answer.device->id, answer.device->name));
  if (answer.error) html += element("pre", to_text(*answer.error));
  for (const std::string& warning : answer.warnings) html += element("p", "Warning: " + warning);
  return html + sections + (text.empty() ? "" : section("In full", element("pre", text))) + "</body></html>\n";
}

std::string run_sections(const RunResult& result, const Profile& profile) {
  const std::span runs(&result, result.dtype ? 1 : 0);
  return section("Errors", error_maps(runs)) +
         section("Bottleneck", profile.bottleneck.empty() ? "" : element("p", profile.bottleneck)) +
         section("Roofline", rooflines(runs)) + section("Timing", timing_charts(runs)) +
         section("Steps", step_charts(profile));
}

std::string check_sections(const CheckResult& result) {
  return section("Errors", error_maps(result.runs)) +
         section("Share of the tolerance used", trial_charts(result, false)) +
         section("Roofline", rooflines(result.runs)) + section("Timing", trial_charts(result, true));
}

std::string timed_sections(const SeriesResult& result) {
  return section("Errors", error_maps(result.runs)) + section("Roofline", rooflines(result.runs)) +
         section("Timing", timing_charts(result.runs));
}

}  // namespace

std::string page_of_bars(const Answer& answer, const std::vector<Named<std::vector<Bar>>>& charts,
                         const std::string& text) {
  std::string sections;
  for (const auto& [title, bars] : charts) sections += titled_bars(title, bars, 1);
  return page(answer, sections, text);
}

std::string to_html(const RunResult& result) { return page(result, run_sections(result, {}), to_text(result)); }

std::string to_html(const ProfileResult& result) {
  return page(result, run_sections(result, result.profile.value_or(Profile{})), to_text(result));
}

std::string to_html(const CheckResult& result) { return page(result, check_sections(result), to_text(result)); }

std::string to_html(const SubmitResult& result) { return page(result, check_sections(result), to_text(result)); }

std::string to_html(const BenchResult& result) { return page(result, timed_sections(result), to_text(result)); }

std::string to_html(const TuneResult& result) {
  std::string searches;
  for (const Search& search : result.searches) searches += search_chart(search);
  return page(result, timed_sections(result) + section("Search", searches), to_text(result));
}

}  // namespace kiln
