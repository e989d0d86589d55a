#include "verify/sampling.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.hpp"
#include "verify/generate.hpp"

namespace kiln {

bool may_be_slow(const Workload& workload, const Plan& reference, std::optional<double> flops) {
  const double speed = workload.target.on_host ? 1 : 32;
  return static_cast<double>(GuardedProgram::footprint(reference)) > speed * 0x1p23 || flops.value_or(0) > speed * 1e10;
}

double scale_of(const Sample& sample, const Workload& whole) {
  return static_cast<double>(whole.instance.scope.tensors.back().count()) /
         static_cast<double>(std::max<int64_t>(sample.subset.workload().instance.scope.tensors.back().count(), 1));
}

Array take_from_device(const Subset& subset, const Tensor& tensor, Device& device, Address address) {
  // A sample's pieces are often tiny and close together, and a transfer of this much takes hardly longer.
  constexpr int64_t least_bytes = 16 << 10;
  std::vector<std::byte> window;
  int64_t start = 0;
  return subset.take(tensor.name, tensor.dtype, [&](void* to, int64_t first, int64_t count) {
    const int64_t offset = first * size_of(tensor.dtype);
    const int64_t bytes = count * size_of(tensor.dtype);
    if (offset < start || offset + bytes > start + std::ssize(window)) {
      start = offset;
      window.resize(std::clamp(least_bytes, bytes, tensor.bytes() - start));
      device.read(window.data(), address + start, std::ssize(window));
    }
    std::memcpy(to, window.data() + (offset - start), bytes);
  });
}

std::shared_ptr<const Sample> draw_sample(const Reference& whole, const std::vector<std::string>& dims, int64_t bytes,
                                          int64_t most_entries, uint64_t seed) {
  constexpr double wanted_scale = 64;
  // The first, the last, and one that cannot be foreseen.
  constexpr int64_t fewest_wanted = 3;
  const Workload& workload = whole.workload();
  std::vector<Named<int64_t>> counts;
  for (const std::string& dim : dims) counts.push_back(*find_named(workload.instance.dims, dim));

  double scale = 1;
  const auto halve_longest = [&](int64_t fewest) {
    std::ranges::sort(counts, std::greater{}, &Named<int64_t>::value);
    for (auto& [dim, count] : counts) {
      const int64_t fewer = allowed_size(workload, dim, std::max(count / 2, fewest));
      if (fewer >= count) continue;
      scale *= static_cast<double>(std::exchange(count, fewer)) / static_cast<double>(fewer);
      return true;
    }
    return false;
  };
  double entries = 1;
  for (const auto& [dim, count] : counts) entries *= static_cast<double>(count);
  while (scale < std::max(wanted_scale, entries / static_cast<double>(most_entries)) && halve_longest(fewest_wanted)) {
  }

  for (;;) {
    KeptEntries kept;
    for (const auto& [dim, count] : counts)
      kept.push_back({dim, draw_entries(find_named(workload.instance.dims, dim)->value, count, stream_of(dim, ~seed))});
    const Subset subset(workload, kept);
    Program program = whole.build(*workload.spec.problem.reference, subset.workload().instance);
    if (GuardedProgram::footprint(program.plan) <= bytes)
      return std::make_shared<Sample>(Sample{subset, std::move(program)});
    if (!halve_longest(fewest_wanted) && !halve_longest(1)) return nullptr;
  }
}

}  // namespace kiln
