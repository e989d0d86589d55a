#include "device/host/ptx/lanes.hpp"

namespace kiln::ptx {
namespace {

KILN_VECTORISED Lanes find_lanes(const Row<uint32_t>& row, uint32_t value) {
  Lanes lanes = 0;
  KILN_INDEPENDENT_ITERATIONS
  for (size_t lane = 0; lane < warp_size; ++lane) lanes |= lane_bits<Lanes>[lane] & to_word(row[lane] == value);
  return lanes;
}

}  // namespace

Lanes lanes_holding(const Row<uint32_t>& row, uint32_t value) { return find_lanes(row, value); }

}  // namespace kiln::ptx
