#include "device/cuda/metrics.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/quantile.hpp"
#include "base/text.hpp"

namespace kiln {
namespace {

constexpr std::string_view nanoseconds_metric = "gpu__time_duration.sum";
constexpr std::string_view dram_metric = "dram__bytes.sum";
// A card has one of these names: GB20x has the second.
constexpr std::array<std::string_view, 2> dram_written_metrics{"dram__bytes_write.sum", "dram__bytes_op_write.sum"};

struct ShareMetric {
  double Counters::* field;
  std::string_view name;
};

constexpr std::array<ShareMetric, 5> share_metrics{{
    {&Counters::dram_percent, "dram__throughput.avg.pct_of_peak_sustained_elapsed"},
    {&Counters::compute_percent, "sm__throughput.avg.pct_of_peak_sustained_elapsed"},
    {&Counters::occupancy_percent, "sm__warps_active.avg.pct_of_peak_sustained_active"},
    {&Counters::l1_hit_percent, "l1tex__t_sector_hit_rate.pct"},
    {&Counters::l2_hit_percent, "lts__t_sector_hit_rate.pct"},
}};

constexpr std::string_view stall_reasons =
    "barrier branch_resolving dispatch_stall drain gmma imc_miss lg_throttle long_scoreboard math_pipe_throttle membar "
    "mio_throttle misc no_instruction not_selected short_scoreboard sleeping tex_throttle wait";

std::string stall_metric(std::string_view reason) {
  return kiln::format("smsp__average_warps_issue_stalled_{}_per_issue_active.ratio", reason);
}

std::string traffic_metric(std::string_view unit, std::string_view operation) {
  return kiln::format("l1tex__t_{}_pipe_lsu_mem_global_op_{}.sum", unit, operation);
}

}  // namespace

std::vector<std::string> wanted_metrics() {
  std::vector<std::string> names = names_of(share_metrics);
  names.emplace_back(nanoseconds_metric);
  names.emplace_back(dram_metric);
  names.insert(names.end(), dram_written_metrics.begin(), dram_written_metrics.end());
  for (const char* operation : {"ld", "st"}) {
    for (const char* unit : {"sectors", "requests"}) names.push_back(traffic_metric(unit, operation));
  }
  for (const std::string_view reason : split(stall_reasons, ' ')) names.push_back(stall_metric(reason));
  return names;
}

std::vector<MetricValues> median_metrics(const std::vector<std::vector<MetricValues>>& readings) {
  std::vector<MetricValues> kernels = readings.front();
  for (size_t i = 0; i < kernels.size(); ++i) {
    for (auto& [name, value] : kernels[i]) {
      std::vector<double> values;
      for (const auto& reading : readings) {
        if (i < reading.size() && !std::isnan(reading[i].at(name))) values.push_back(reading[i].at(name));
      }
      if (!values.empty()) value = quantile(values, 0.5);
    }
  }
  return kernels;
}

Counters combine_metrics(const std::vector<MetricValues>& kernels) {
  const auto value = [](const MetricValues& kernel, std::string_view name) {
    const auto found = kernel.find(name);
    return found != kernel.end() ? found->second : NAN;
  };
  const auto sum = [&](std::string_view name, bool by_time = false) {
    double total = 0;
    for (const MetricValues& kernel : kernels)
      total += value(kernel, name) * (by_time ? value(kernel, nanoseconds_metric) : 1);
    return total;
  };
  const auto sectors_per_request = [&](std::string_view operation) {
    const double requests = sum(traffic_metric("requests", operation));
    return requests > 0 ? sum(traffic_metric("sectors", operation)) / requests : NAN;
  };

  const double nanoseconds = sum(nanoseconds_metric);
  Counters counters{.kernels = std::ssize(kernels),
                    .microseconds = nanoseconds / 1e3,
                    .dram_bytes = sum(dram_metric),
                    .dram_written_bytes = std::fmax(sum(dram_written_metrics[0]), sum(dram_written_metrics[1])),
                    .load_sectors_per_request = sectors_per_request("ld"),
                    .store_sectors_per_request = sectors_per_request("st")};
  for (const auto& [field, name] : share_metrics) counters.*field = sum(name, true) / nanoseconds;

  double waiting = 0;
  for (const std::string_view reason : split(stall_reasons, ' ')) {
    if (const double warps = sum(stall_metric(reason), true); warps > 0) {
      counters.stalls.push_back({std::string(reason), warps});
      waiting += warps;
    }
  }
  for (auto& stall : counters.stalls) stall.value *= 100 / waiting;
  std::ranges::sort(counters.stalls, std::greater{}, &Named<double>::value);
  return counters;
}

}  // namespace kiln
