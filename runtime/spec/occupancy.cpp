#include "spec/occupancy.hpp"

#include <algorithm>
#include <array>
#include "spec/spec.hpp"

namespace kiln {
namespace {

struct Residency {
  int arch;
  int warps;
  int blocks;
};

// In rising order: an architecture that is not listed is taken for the nearest older one.
constexpr std::array<Residency, 9> residencies{{
    {0, 64, 32},
    {75, 32, 16},
    {80, 64, 32},
    {86, 48, 16},
    {89, 48, 24},
    {90, 64, 32},
    {100, 64, 32},
    {110, 48, 24},
    {120, 48, 24},
}};

}  // namespace

int64_t warps_that_fit(int64_t registers) {
  // Each of an SM's four schedulers has 16K registers, which it hands to warps in units of 8 a thread.
  return 16384 / (std::max<int64_t>((registers + 7) / 8, 1) * 8 * 32) * 4;
}

Occupancy occupancy_of(const BlockUse& block, const Target& target) {
  Residency most = residencies.front();
  for (const Residency& known : residencies) {
    if (known.arch <= target.arch) most = known;
  }
  const int64_t warps = (block.threads + 31) / 32;
  const int64_t reserved = target.arch >= 80 ? 1024 : 0;
  const int64_t shared = (block.shared_bytes + reserved + 127) / 128 * 128;
  const std::array<Named<int64_t>, 3> bounds{{
      {"the block's size", std::min<int64_t>(most.warps / warps, most.blocks)},
      {"registers", warps_that_fit(block.registers) / warps},
      {"shared memory", (target.max_shared + reserved) / std::max<int64_t>(shared, 1)},
  }};
  const auto& [limit, blocks] = *std::ranges::min_element(bounds, {}, &Named<int64_t>::value);
  return {blocks, 100.0 * static_cast<double>(blocks * warps) / most.warps, blocks * warps < most.warps ? limit : ""};
}

}  // namespace kiln
