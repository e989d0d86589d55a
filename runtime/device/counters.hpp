// What a GPU can say about itself, and about the kernels that it runs.
#pragma once

#include "base/fields.hpp"
#include "compile/compiler.hpp"
#include "plan/plan.hpp"
#include "spec/occupancy.hpp"
#include "spec/target.hpp"

namespace kiln {

/// Rates that no kernel can exceed.
struct Peaks {
  double dram_bytes_per_s = 0;
  double flop_per_s = 0;  ///< on tensor cores, in 16 bits
  int64_t l2_bytes = 0;
};

/// How fast a GPU is running.
struct Clocks {
  int64_t sm_mhz = 0;
  int64_t max_sm_mhz = 0;
  int64_t memory_mhz = 0;
  std::vector<std::string> throttled_by;

  KILN_FIELDS(sm_mhz, max_sm_mhz, memory_mhz, throttled_by)
};

/// Hardware counters for some work. A figure that the GPU does not have is NaN. Over several kernels, shares are means
/// weighted by time.
struct Counters {
  int64_t kernels = 0;
  double microseconds = 0;
  double dram_bytes = 0;
  double dram_written_bytes = 0;
  double dram_percent = 0;
  double compute_percent = 0;
  double occupancy_percent = 0;
  double l1_hit_percent = 0;
  double l2_hit_percent = 0;
  double load_sectors_per_request = 0;
  double store_sectors_per_request = 0;
  std::vector<Named<double>> stalls;  ///< each reason's percentage of the warps' waiting, the largest first

  [[nodiscard]] double dram_gb_per_s() const { return dram_bytes / microseconds / 1e3; }

  KILN_FIELDS(kernels, microseconds, dram_bytes, dram_written_bytes, dram_percent, compute_percent, occupancy_percent,
              l1_hit_percent, l2_hit_percent, load_sectors_per_request, store_sectors_per_request, stalls)
};

}  // namespace kiln
