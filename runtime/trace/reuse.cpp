#include "trace/reuse.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/overloaded.hpp"

namespace kiln {
namespace {

constexpr size_t for_ever = SIZE_MAX;

/// For each tensor, the last of these steps that needs it.
std::vector<size_t> last_uses(const Plan& plan, std::span<Step> steps) {
  std::vector<size_t> last(plan.tensors.size());
  for (size_t step = 0; step < steps.size(); ++step) {
    for_each_tensor(steps[step], [&](size_t tensor) { last[tensor] = std::max(last[tensor], step); });
    const auto* launch = std::get_if<Launch>(&steps[step].action);
    if (launch == nullptr) continue;
    // An address that is in some bytes may go anywhere from there.
    for (const Argument& argument : launch->arguments) {
      const auto* bytes = std::get_if<ArgumentBytes>(&argument.value);
      if (bytes == nullptr) continue;
      for (const AddressSlot& slot : bytes->addresses) last[slot.tensor] = for_ever;
    }
  }
  for (const ErrorFlags& error : plan.errors) last[error.flags.tensor] = for_ever;
  return last;
}

}  // namespace

void for_each_tensor(Step& step, const std::function<void(size_t&)>& visit) {
  const auto all = [&](auto&... parts) { (visit(parts.tensor), ...); };
  const auto in_launch = [&](Launch& launch) {
    std::ranges::for_each(launch.constants, all);
    for (Argument& argument : launch.arguments) {
      if (auto* view = std::get_if<View>(&argument.value)) all(*view);
      if (auto* bytes = std::get_if<ArgumentBytes>(&argument.value)) std::ranges::for_each(bytes->addresses, all);
    }
  };
  const Overloaded in_call{
      [&](Gemm& call) { all(call.a, call.b, call.c); }, [&](Linear& call) { all(call.x, call.w, call.y); },
      [&](Cholesky& call) { all(call.a, call.info); }, [&](TriangularSolve& call) { all(call.l, call.b); },
      [&](Fft& call) { all(call.from, call.to); }};
  std::visit(Overloaded{in_launch, [&](LibraryCall& call) { std::visit(in_call, call); },
                        [&](Copy& copy) { all(copy.from, copy.to); }, [&](Clear& clear) { all(clear.view); }},
             step.action);
}

void share_temps(Plan& plan, const Plan& before) {
  const std::span steps = std::span(plan.steps).subspan(before.steps.size());
  const std::vector<size_t> last = last_uses(plan, steps);
  const std::vector<Tensor> tensors = std::exchange(plan.tensors, before.tensors);
  const auto size_of_temp = [&](size_t tensor) { return std::pair{tensors[tensor].dtype, tensors[tensor].count()}; };
  std::map<size_t, size_t> places;
  std::multimap<std::pair<DType, int64_t>, size_t> dead;
  const auto place_of = [&](size_t tensor) {
    if (tensor < before.tensors.size()) return tensor;
    const auto [place, is_new] = places.emplace(tensor, plan.tensors.size());
    if (!is_new) return place->second;
    const auto spare = last[tensor] == for_ever ? dead.end() : dead.find(size_of_temp(tensor));
    if (spare != dead.end()) return place->second = dead.extract(spare).mapped();
    plan.tensors.push_back(tensors[tensor]);
    return place->second;
  };
  for (size_t step = 0; step < steps.size(); ++step) {
    std::set<size_t> dying;
    for_each_tensor(steps[step], [&](size_t& tensor) {
      if (tensor >= before.tensors.size() && last[tensor] == step) dying.insert(tensor);
      tensor = place_of(tensor);
    });
    for (const size_t tensor : dying) dead.emplace(size_of_temp(tensor), places.at(tensor));
  }
  for (ErrorFlags& error : plan.errors) error.flags.tensor = place_of(error.flags.tensor);
}

}  // namespace kiln
