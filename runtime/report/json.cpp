#include "report/json.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "report/json_parts.hpp"

namespace kiln {
namespace {

using Json = OrderedJson;

/// Raised only for a change that would break a reader. Adding a field does not.
constexpr int json_version = 1;

template <class T>
Json object_of(const std::vector<Named<T>>& items) {
  Json json = Json::object();
  for (const auto& [name, value] : items) json[name] = value;
  return json;
}

Json value_json(const Value& value) {
  if (const auto* dtype = std::get_if<DType>(&value)) return name_of(*dtype);
  return std::holds_alternative<int64_t>(value) ? Json(to_integer(value)) : Json(to_number(value));
}

Json kernels_json(const std::vector<KernelReport>& kernels) {
  Json list = Json::array();
  for (const auto& [name, origin, compile_ms, resources, emitted, by_nvcc] : kernels) {
    list.push_back({{"name", name},
                    {"cache", name_of(origin)},
                    {"compiler", by_nvcc ? "nvcc" : "nvrtc"},
                    {"compile_ms", compile_ms},
                    {"registers", resources.registers},
                    {"shared_bytes", resources.shared_bytes},
                    {"stack_bytes", resources.stack_bytes},
                    {"spill_bytes", resources.spill_bytes}});
    const bool binary = emitted.starts_with("\177ELF");
    if (!emitted.empty()) list.back()[binary ? "emitted_hex" : "emitted"] = binary ? to_hex(emitted) : emitted;
  }
  return list;
}

/// JSON has no infinity, and null would not compare as large.
double finite(double value) { return std::min(value, std::numeric_limits<double>::max()); }

Json output_json(const OutputReport& output) {
  Json json{{"dtype", name_of(output.dtype)}, {"shape", output.shape}};
  if (const auto& found = output.comparison) {
    json.update({{"max_abs_error", finite(found->max_abs_error)},
                 {"mean_abs_error", finite(found->mean_abs_error)},
                 {"max_rel_error", finite(found->max_rel_error)},
                 {"mean_rel_error", finite(found->mean_rel_error)},
                 {"tolerance_used", finite(found->tolerance_used)},
                 {"wrong_elements", found->wrong},
                 {"atol", output.tolerance.atol},
                 {"rtol", output.tolerance.rtol}});
  }
  if (output.allowed_mismatches > 0) json["allowed_mismatches"] = output.allowed_mismatches;
  if (output.by_change) json["judged_by_change"] = true;
  if (output.sampled) json["sampled_elements"] = *output.sampled;
  if (!output.file.empty()) json["file"] = output.file;
  return json;
}

Json timing_json(const RunResult& result, const Measurement& time) {
  Json json{{"median_us", time.median_us}, {"p10_us", time.p10_us},  {"p90_us", time.p90_us},
            {"samples", time.samples},     {"graph", time.as_graph}, {"gb_per_s", result.bytes / time.median_us / 1e3}};
  json["l2"] = time.warm_l2 ? "warm" : "cold";
  if (const auto& clocks = time.clocks) {
    json["clocks"] = {{"sm_mhz", clocks->sm_mhz},
                      {"max_sm_mhz", clocks->max_sm_mhz},
                      {"memory_mhz", clocks->memory_mhz},
                      {"throttled_by", clocks->throttled_by}};
  }
  if (result.physical_floor_us)
    json.update({{"physical_floor_us", *result.physical_floor_us}, {"implausible", result.is_implausible()}});
  if (result.flops) json["gflop_per_s"] = *result.flops / time.median_us / 1e3;
  if (result.baseline && result.baseline->time) {
    const Measurement& baseline = *result.baseline->time;
    json.update({{"baseline", result.baseline->variant},
                 {"baseline_median_us", baseline.median_us},
                 {"baseline_launches", result.baseline->launches},
                 {"baseline_peak_memory_bytes", result.baseline->peak_bytes},
                 {"speedup", baseline.median_us / time.median_us}});
  }
  if (const auto floor = result.floor(); floor && result.ceilings) {
    json.update({{"copy_us", result.ceilings->copy_us},
                 {"floor_us", floor->microseconds},
                 {"bound", floor->is_compute ? "compute" : "memory"},
                 {"share_of_ceiling", floor->share}});
    if (const auto rate = result.ceilings->gflop_per_s) json["ceiling_gflop_per_s"] = *rate;
  }
  return json;
}

Json error_json(const Error& error) {
  Json json{{"message", error.what()}, {"file", nullptr}, {"line", nullptr}};
  if (!error.where.file.empty()) json["file"] = error.where.file;
  if (error.where.line > 0) json["line"] = error.where.line;
  if (!error.detail.empty()) json["detail"] = error.detail;
  return json;
}

Json search_json(const Search& search) {
  const TuningRecord& record = search.record;
  Json json{{"dtype", record.subject.dtype}, {"dims", record.dims},       {"record", search.path},
            {"points", search.points},       {"resumed", search.resumed}, {"untried", search.untried},
            {"trials", Json::array()}};
  if (!search.case_name.empty()) json["case"] = search.case_name;
  for (const auto& [point, status, median_us, message] : record.trials) {
    Json& trial = json["trials"].emplace_back(
        Json{{"variant", point.variant}, {"settings", point.settings}, {"status", name_of(status)}});
    trial.update(status == Status::ok ? Json{{"median_us", median_us}} : Json{{"message", message}});
  }
  return json;
}

Json checks_json(const CheckResult& result) {
  Json json = Json::object();
  if (result.seed) json["seed"] = *result.seed;
  for (const Check& check : result.checks) json["checks"].push_back(check_json(check));
  return json;
}

/// `own` has the fields of one command.
Json series_json(const SeriesResult& series, const Json& own) {
  Json json = answer_json(series);
  json.update(own);
  json["runs"] = Json::array();
  for (const RunResult& run : series.runs) json["runs"].push_back(result_json(run));
  json.update({{"notes", series.notes}, {"warnings", series.warnings}});
  return json;
}

}  // namespace

std::string dump_report(Status status, const Json& fields) {
  Json json{{"version", json_version}, {"status", name_of(status)}};
  json.update(fields);
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json answer_json(const Answer& answer) {
  Json json{{"status", name_of(answer.status())}};
  if (answer.error) json["error"] = error_json(*answer.error);
  if (!answer.spec.empty()) json["spec"] = answer.spec;
  if (const auto& device = answer.device) {
    json.update({{"device", device->id}, {"device_name", device->name}, {"emulated", device->target.on_host}});
  }
  return json;
}

Json result_json(const RunResult& result) {
  Json json = answer_json(result);
  json["checked"] = result.checked;
  if (!result.case_name.empty()) json["case"] = result.case_name;
  if (!result.variant.empty()) json["variant"] = result.variant;
  if (result.automatic) json["automatic"] = *result.automatic;
  if (!result.tuning_record.empty()) json["tuning_record"] = result.tuning_record;
  if (result.dtype) {
    json.update({{"arch", result.arch},
                 {"dtype", name_of(*result.dtype)},
                 {"dims", object_of(result.dims)},
                 {"scalars", object_of(result.scalars)},
                 {"params", Json::object()}});
  }
  for (const auto& [name, value] : result.params) json["params"][name] = value_json(value);
  if (result.seed) json["seed"] = *result.seed;
  if (result.input_scale != 1) json["input_scale"] = result.input_scale;
  if (!result.pattern.empty()) json["pattern"] = result.pattern;
  json["kernels"] = kernels_json(result.kernels);
  json["helper_kernels"] = kernels_json(result.helpers);
  for (const OutputReport& output : result.outputs) json["outputs"][output.name] = output_json(output);
  for (const Diagnosis& diagnosis : result.diagnoses) json["diagnosis"].push_back(diagnosis_json(diagnosis));
  if (const auto& cost = result.cost) {
    json.update({{"launches", cost->launches}, {"peak_memory_bytes", cost->peak_bytes}});
    if (cost->time) json["timing"] = timing_json(result, *cost->time);
  }
  json.update({{"skipped", object_of(result.skipped)}, {"notes", result.notes}, {"warnings", result.warnings}});
  return json;
}

std::string to_json(const RunResult& result) { return dump_report(result.status(), result_json(result)); }

std::string to_json(const ProfileResult& result) {
  Json json = result_json(result);
  if (result.profile) json["profile"] = profile_json(result, *result.profile);
  return dump_report(result.status(), json);
}

std::string to_json(const CheckResult& result) {
  return dump_report(result.status(), series_json(result, checks_json(result)));
}

std::string to_json(const SubmitResult& result) {
  Json own = result.submission && !result.error ? Json{{"record", record_json(result)}} : Json::object();
  own.update(checks_json(result));
  Json json = series_json(result, own);
  if (result.submission) json["runs"].push_back(result_json(result.submission->run));
  return dump_report(result.status(), json);
}

std::string to_json(const BenchResult& result) {
  return dump_report(result.status(), series_json(result, Json::object()));
}

std::string to_json(const TuneResult& result) {
  Json own = Json::object();
  for (const Search& search : result.searches) own["searches"].push_back(search_json(search));
  return dump_report(result.status(), series_json(result, own));
}

std::string to_json(const DeviceList& list) {
  Json json{{"devices", Json::array()}};
  for (const auto& [id, name, target, memory, uuid] : list.devices) {
    json["devices"].push_back({{"id", id},
                               {"name", name},
                               {"emulated", target.on_host},
                               {"arch", target.arch_name},
                               {"sm_count", target.sm_count},
                               {"max_shared_bytes", target.max_shared},
                               {"memory_bytes", memory}});
  }
  if (!list.why_no_gpu.empty()) json["why_no_gpu"] = list.why_no_gpu;
  return dump_report(Status::ok, json);
}

}  // namespace kiln
