#include "device/host/ptx/lanes.hpp"

namespace kiln::ptx {
namespace {

constexpr auto lane_bits = [] {
  std::array<Lanes, warp_size> bits{};
  for (uint32_t lane = 0; lane < warp_size; ++lane) bits[lane] = lane_bit(lane);
  return bits;
}();

template <class T>
KILN_VECTORISED void blend_rows(Row<T>& to, const Row<T>& from, Lanes lanes) {
  KILN_INDEPENDENT_ITERATIONS
  for (size_t lane = 0; lane < warp_size; ++lane) {
    const T mask = -static_cast<T>((lanes & lane_bits[lane]) != 0);
    to[lane] = (from[lane] & mask) | (to[lane] & ~mask);
  }
}

KILN_VECTORISED Lanes find_lanes(const Row<uint32_t>& row, uint32_t value) {
  Lanes lanes = 0;
  KILN_INDEPENDENT_ITERATIONS
  for (size_t lane = 0; lane < warp_size; ++lane) lanes |= lane_bits[lane] & to_word(row[lane] == value);
  return lanes;
}

}  // namespace

void blend(Row<uint32_t>& to, const Row<uint32_t>& from, Lanes lanes) { blend_rows(to, from, lanes); }
void blend(Row<uint64_t>& to, const Row<uint64_t>& from, Lanes lanes) { blend_rows(to, from, lanes); }
Lanes lanes_holding(const Row<uint32_t>& row, uint32_t value) { return find_lanes(row, value); }

}  // namespace kiln::ptx
