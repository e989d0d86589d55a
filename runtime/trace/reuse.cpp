#include "trace/reuse.hpp"

#include <set>

#include "base/overloaded.hpp"

namespace kiln {
namespace {

/// The first and the last step that uses a tensor.
struct Lifetime {
  size_t first = SIZE_MAX;
  size_t last = 0;
  bool is_private = false;  ///< its address is in some bytes, from where it may go anywhere
};

std::vector<Lifetime> lifetimes_in(const Plan& plan) {
  std::vector<Lifetime> lives(plan.tensors.size());
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    const auto use = [&](size_t tensor) {
      lives[tensor] = {std::min(lives[tensor].first, step), step, lives[tensor].is_private};
    };
    const auto launch = [&](const Launch& launched) {
      for (const View& constant : launched.constants) use(constant.tensor);
      for (const Argument& argument : launched.arguments) {
        if (const auto* view = std::get_if<View>(&argument.value)) use(view->tensor);
        const auto* bytes = std::get_if<ArgumentBytes>(&argument.value);
        for (size_t i = 0; bytes != nullptr && i < bytes->addresses.size(); ++i)
          lives[bytes->addresses[i].tensor].is_private = true;
      }
    };
    const auto copy = [&](const Copy& copied) {
      use(copied.from.tensor);
      use(copied.to.tensor);
    };
    std::visit(Overloaded{launch, copy, [&](const Clear& clear) { use(clear.view.tensor); },
                          [&](const LibraryCall& call) { std::ranges::for_each(tensors_of(call), use); }},
               plan.steps[step].action);
  }
  for (const ErrorFlags& error : plan.errors) lives[error.flags.tensor].is_private = true;
  return lives;
}

}  // namespace

std::map<size_t, size_t> find_reusable(const Recorder& recorder, const std::map<size_t, size_t>& outputs) {
  const Plan& plan = recorder.plan();
  const std::vector<Lifetime> lives = lifetimes_in(plan);
  std::map<size_t, size_t> reused;
  // For each dtype and size, the allocations that hold memory, by the last step that needs it.
  std::map<std::pair<DType, int64_t>, std::multimap<size_t, size_t>> pools;
  for (size_t tensor = 0; tensor < lives.size(); ++tensor) {
    const std::optional<size_t> allocation = recorder.allocation_of(tensor);
    const Lifetime& life = lives[tensor];
    if (!allocation || outputs.contains(*allocation) || life.is_private || life.first > life.last) continue;
    if (recorder.is_on_cpu({.tensor = tensor})) continue;
    std::multimap<size_t, size_t>& pool = pools[{plan.tensors[tensor].dtype, recorder.bytes_in(tensor)}];
    size_t owner = *allocation;
    if (!pool.empty() && pool.begin()->first < life.first)
      owner = reused[*allocation] = pool.extract(pool.begin()).mapped();
    pool.emplace(life.last, owner);
  }
  return reused;
}

}  // namespace kiln
