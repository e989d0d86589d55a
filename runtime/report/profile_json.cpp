#include <cmath>

#include "report/json_parts.hpp"

namespace kiln {
namespace {

OrderedJson counters_json(const Counters& counters) {
  OrderedJson json{{"kernels", counters.kernels}};
  for (const auto& [name, value] : {std::pair{"duration_us", counters.microseconds},
                                    {"dram_bytes", counters.dram_bytes},
                                    {"dram_written_bytes", counters.dram_written_bytes},
                                    {"dram_gb_per_s", counters.dram_gb_per_s()},
                                    {"dram_percent", counters.dram_percent},
                                    {"compute_percent", counters.compute_percent},
                                    {"occupancy_percent", counters.occupancy_percent},
                                    {"l1_hit_percent", counters.l1_hit_percent},
                                    {"l2_hit_percent", counters.l2_hit_percent},
                                    {"load_sectors_per_request", counters.load_sectors_per_request},
                                    {"store_sectors_per_request", counters.store_sectors_per_request}}) {
    if (std::isfinite(value)) json[name] = value;
  }
  json["stalls"] = OrderedJson::array();
  for (const auto& [reason, percent] : counters.stalls)
    json["stalls"].push_back({{"reason", reason}, {"percent", percent}});
  return json;
}

OrderedJson step_json(const StepProfile& step) {
  OrderedJson json{
      {"name", step.name}, {"file", step.where.file}, {"line", step.where.line}, {"launches", step.launches}};
  if (step.microseconds) json["time_us"] = *step.microseconds;
  if (step.kernel) {
    const auto& [geometry, resources, occupancy] = *step.kernel;
    json.update({{"grid", {geometry.grid.x, geometry.grid.y, geometry.grid.z}},
                 {"block", {geometry.block.x, geometry.block.y, geometry.block.z}},
                 {"registers", resources.registers},
                 {"shared_bytes", resources.shared_bytes + geometry.shared_bytes},
                 {"spill_bytes", resources.spill_bytes},
                 {"blocks_per_sm", occupancy.blocks},
                 {"occupancy_percent", occupancy.percent}});
    if (!occupancy.limit.empty()) json["occupancy_limit"] = occupancy.limit;
  }
  if (step.counters) json["counters"] = counters_json(*step.counters);
  if (!step.bottleneck.empty()) json["bottleneck"] = step.bottleneck;
  return json;
}

}  // namespace

OrderedJson profile_json(const RunResult& result, const Profile& profile) {
  OrderedJson json = OrderedJson::object();
  if (!profile.bottleneck.empty()) json["bottleneck"] = profile.bottleneck;
  if (const auto floor = result.floor()) json["speed_of_light"] = floor->share;
  if (const auto intensity = result.intensity()) json["flops_per_byte"] = *intensity;
  if (const auto& roof = result.roof) {
    json.update({{"ridge_flops_per_byte", roof->ridge()},
                 {"roof_gb_per_s", roof->gb_per_s},
                 {"roof_gflop_per_s", roof->gflop_per_s}});
  }
  if (!profile.why_no_counters.empty()) json["why_no_counters"] = profile.why_no_counters;
  json["steps"] = OrderedJson::array();
  for (const StepProfile& step : profile.steps) json["steps"].push_back(step_json(step));
  return json;
}

}  // namespace kiln
