#include "report/text.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "report/layout.hpp"
#include "report/text_parts.hpp"

namespace kiln {
namespace {

std::string heading(const RunResult& result) {
  return kiln::format("{}{}{}  {}\n", result.spec, result.variant.empty() ? "" : " / ", result.variant,
                      values_text(result));
}

std::vector<std::string> kernel_rows(const RunResult& result) {
  std::vector<std::string> rows;
  for (const auto& [name, origin, compile_ms, resources, emitted, by_nvcc] : result.kernels) {
    std::string row = origin == Origin::compiled ? kiln::format("{}: compiled in {:.0f} ms", name, compile_ms)
                                                 : kiln::format("{}: reused from {}", name, name_of(origin));
    if (by_nvcc) row += ", by nvcc";
    row += kiln::format(", {} registers", resources.registers);
    if (resources.shared_bytes > 0) row += kiln::format(", {} shared", format_bytes(resources.shared_bytes));
    if (resources.spill_bytes > 0) row += kiln::format(", {} spilled", format_bytes(resources.spill_bytes));
    rows.push_back(row);
  }
  if (!result.helpers.empty()) {
    const int64_t compiled = std::ranges::count(result.helpers, Origin::compiled, &KernelReport::origin);
    rows.push_back(kiln::format("for checking and comparing: {} compiled, {} reused", compiled,
                                std::ssize(result.helpers) - compiled));
  }
  return rows;
}

std::vector<std::string> check_rows(const RunResult& result) {
  std::vector<std::string> rows;
  if (result.checked)
    rows.push_back(kiln::format("against {}, seed {}", result.checked_against, result.seed.value_or(0)));
  if (!result.checked && result.seed && !result.error) rows.push_back(kiln::format("unchecked, seed {}", *result.seed));
  for (const OutputReport& output : result.outputs) {
    if (!output.comparison) continue;
    const Comparison& found = *output.comparison;
    std::string row = kiln::format("{}: max error {:.2g}", output.name, found.max_abs_error);
    if (is_floating(output.dtype) || output.tolerance.atol + output.tolerance.rtol > 0) {
      row += found.wrong == 0 ? kiln::format(", {:.1f}% of", 100 * found.tolerance_used) : ", over";
      row += kiln::format(" the tolerance (atol {:.2g}, rtol {:.2g})", output.tolerance.atol, output.tolerance.rtol);
    }
    if (output.by_change) row += ", judged by its change";
    if (output.allowed_mismatches > 0)
      row += kiln::format(", {} of {} allowed mismatches", found.wrong, output.allowed_mismatches);
    if (output.sampled)
      row += kiln::format(", on a sample of {} of its {} elements", *output.sampled, element_count(output.shape));
    rows.push_back(row);
  }
  return rows;
}

std::string footprint(const Cost& cost) {
  const bool graph = cost.time && cost.time->as_graph;
  return kiln::format("{}{}, peak memory {}", count_of(cost.launches, "launch", "launches"), graph ? " in a graph" : "",
                      format_bytes(cost.peak_bytes));
}

void add_costs(std::string& text, const RunResult& result, const Cost& cost) {
  if (!cost.time) return add_rows(text, "ran", {footprint(cost)});
  const Measurement& time = *cost.time;
  std::string rates = kiln::format("{:.1f} GB/s", result.bytes / time.median_us / 1e3);
  if (result.flops) rates += kiln::format(", {:.1f} GFLOP/s", *result.flops / time.median_us / 1e3);
  if (time.clocks) rates += kiln::format(", at {} MHz", time.clocks->sm_mhz);
  add_rows(text, "time",
           {kiln::format("{} (median of {}; {} to {}), {}", format_time(time.median_us), time.samples,
                         format_time(time.p10_us), format_time(time.p90_us), rates),
            footprint(cost)});
  if (result.baseline && result.baseline->time) {
    const double baseline_us = result.baseline->time->median_us;
    add_rows(text, "baseline",
             {kiln::format("{}: {}, so the speed-up is {:.2f}x", result.baseline->variant, format_time(baseline_us),
                           baseline_us / time.median_us),
              footprint(*result.baseline)});
  }
}

}  // namespace

std::string values_text(const RunResult& result) {
  std::string text(result.dtype ? name_of(*result.dtype) : "");
  for (const auto& [name, value] : result.dims) text += kiln::format(" {}={}", name, value);
  for (const auto& [name, value] : result.scalars) text += kiln::format(" {}={:g}", name, value);
  if (result.input_scale != 1) text += kiln::format(", inputs times {:g}", result.input_scale);
  return result.pattern.empty() ? text : kiln::format("{}, pattern {}", text, result.pattern);
}

void add_result(std::string& text, const RunResult& result) {
  text += heading(result);
  if (result.device) {
    const bool emulated = result.device->target.on_host;
    const std::string& own_arch = result.device->target.arch_name;
    add_rows(text, "device",
             {emulated ? kiln::format("host: emulated, so not timed; compiled for {}", result.arch)
                       : kiln::format("{}: {}, {}{}", result.device->id, result.device->name, own_arch,
                                      result.arch == own_arch ? "" : "; compiled for " + result.arch)});
  } else {
    add_rows(text, "arch", {result.arch});
  }
  std::vector<std::string> skipped;
  for (const auto& [name, reason] : result.skipped) skipped.push_back(kiln::format("{}: {}", name, reason));
  add_rows(text, "skipped", skipped);
  if (!result.tuning_record.empty()) add_rows(text, "tuned", {params_text(result), "from " + result.tuning_record});
  add_rows(text, "kernels", kernel_rows(result));
  add_rows(text, "check", check_rows(result));
  add_diagnoses(text, result);
  if (result.cost && !result.error) add_costs(text, result, *result.cost);
  std::vector<std::string> files;
  for (const OutputReport& output : result.outputs) {
    if (!output.file.empty()) files.push_back(output.file);
  }
  add_rows(text, "wrote", files);
  add_rows(text, "note", result.notes);
  add_rows(text, "warning", result.warnings);
}

std::string to_text(const RunResult& result) {
  if (!result.dtype) return "";
  std::string text;
  add_result(text, result);
  return printable(result.error ? text : text + "ok\n");
}

std::string to_text(const ProfileResult& result) {
  if (!result.dtype) return "";
  std::string text;
  add_result(text, result);
  add_profile(text, result);
  return printable(result.error ? text : text + "ok\n");
}

std::string to_text(const Error& error) { return printable(error.detail + error_line(error) + "\n"); }

std::string to_text(const DeviceList& list) {
  std::string text;
  for (const auto& [id, name, target, memory, uuid] : list.devices) {
    text += kiln::format("{:<7} {}, {}", id, name, format_bytes(memory));
    text += target.on_host ? kiln::format(", as {}\n", target.arch_name)
                           : kiln::format(", {}, {} SMs, {} shared a block\n", target.arch_name, target.sm_count,
                                          format_bytes(target.max_shared));
  }
  return list.why_no_gpu.empty() ? text : text + kiln::format("no GPU: {}\n", list.why_no_gpu);
}

}  // namespace kiln
