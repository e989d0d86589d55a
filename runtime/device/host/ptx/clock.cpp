#include "device/host/ptx/clock.hpp"

#include <algorithm>

namespace kiln::ptx {
namespace {

constexpr int level_bits = 3;
constexpr uint64_t branches = 1 << level_bits;

}  // namespace

Clock join(const Clock& a, const Clock& b) {
  if (!a || a == b) return b;
  if (!b) return a;
  ClockNode both{std::vector<Clock>(a->children.size()), a->times};
  for (size_t i = 0; i < both.children.size(); ++i) both.children[i] = join(a->children[i], b->children[i]);
  std::ranges::transform(both.times, b->times, both.times.begin(),
                         [](uint32_t x, uint32_t y) { return std::max(x, y); });
  for (const Clock* either : {&b, &a}) {
    if (both.children == (*either)->children && both.times == (*either)->times) return *either;
  }
  return std::make_shared<const ClockNode>(std::move(both));
}

int clock_levels(uint64_t blocks) { return blocks <= 1 ? 0 : 1 + clock_levels((blocks - 1) / branches + 1); }

Clock clock_of_block(int levels, uint64_t block, std::vector<uint32_t> times) {
  Clock clock = std::make_shared<const ClockNode>(ClockNode{.times = std::move(times)});
  for (int level = 0; level < levels; ++level, block /= branches) {
    ClockNode parent{std::vector<Clock>(branches)};
    parent.children[block % branches] = std::move(clock);
    clock = std::make_shared<const ClockNode>(std::move(parent));
  }
  return clock;
}

uint32_t time_in(const Clock& clock, int levels, uint64_t block, uint32_t thread) {
  const ClockNode* node = clock.get();
  while (node != nullptr && levels-- > 0) node = node->children[(block >> levels * level_bits) % branches].get();
  return node != nullptr ? node->times[thread] : 0;
}

}  // namespace kiln::ptx
