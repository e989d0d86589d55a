#include "trace/operations/fusion.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "trace/operations/generate.hpp"
#include "trace/operations/layout.hpp"
#include "trace/reuse.hpp"

namespace kiln {
namespace {

/// Computing this many points again costs less than a launch.
constexpr int64_t cheap_points = 1 << 20;
// These bound the time to compile a kernel, and to look for what would prevent a fusion.
constexpr size_t most_terms = 48;
constexpr size_t most_repeated_terms = 10;
constexpr size_t most_readers = 4;
constexpr size_t most_steps_apart = 256;

constexpr size_t most_label_bytes = 40;

size_t term_count(const LoopTerm& term) {
  size_t count = 1;
  for (const LoopTerm& operand : term.operands) count += term_count(operand);
  return count;
}

/// A view among a loop's terms.
struct Leaf {
  LoopTerm* term;
  bool is_pointer;
};

void gather_leaves(LoopTerm& term, const std::function<bool(std::string_view)>& has_word, std::vector<Leaf>& leaves) {
  for (LoopTerm& operand : term.operands) {
    if (operand.value.is_tensor()) leaves.push_back({&operand, has_word(operand.name + std::string("_ptr"))});
    gather_leaves(operand, [&](std::string_view word) { return mentions(operand.formula, word); }, leaves);
  }
}

std::vector<Leaf> leaves_of(Loop& loop) {
  std::vector<Leaf> leaves;
  gather_leaves(loop.term, [&](std::string_view word) { return loop.mentions(word); }, leaves);
  return leaves;
}

/// Given what a map writes, which is dense, and then what it reads: the elements that it reads to make the part of its
/// result that `read` sees. Nothing if those are not views.
std::optional<std::vector<View>> seen_through(const std::vector<View>& views, const View& read) {
  const View& written = views[0];
  const size_t rank = written.shape.size();
  Shape lowest = unravel(read.offset, written.shape);
  Shape highest = lowest;
  std::vector<View> seen;
  for (const View& view : views) {
    View& each = seen.emplace_back(View{view.tensor, view.dtype, view.offset, read.shape, Shape(read.shape.size())});
    for (size_t own = 0; own < rank; ++own) each.offset += lowest[own] * view.strides[own];
  }
  for (size_t axis = 0; axis < read.shape.size(); ++axis) {
    if (read.shape[axis] == 1) continue;
    // A step along the axis is so many steps along each of the map's, and none of them may carry into the next.
    const Shape steps = unravel(std::abs(read.strides[axis]), written.shape);
    for (size_t own = 0; own < rank; ++own) {
      const int64_t step = read.strides[axis] < 0 ? -steps[own] : steps[own];
      (step < 0 ? lowest : highest)[own] += step * (read.shape[axis] - 1);
      if (lowest[own] < 0 || highest[own] >= written.shape[own]) return std::nullopt;
      for (size_t i = 0; i < views.size(); ++i) seen[i].strides[axis] += step * views[i].strides[own];
    }
  }
  return seen;
}

/// The term that computes what `read` sees of a map's result.
std::optional<LoopTerm> inlined(Loop map, const View& read) {
  const std::vector<Leaf> leaves = leaves_of(map);
  std::vector<View> views{map.out};
  for (const Leaf& leaf : leaves) views.push_back(leaf.term->value.view);
  views = with_axes_merged(views, axes_by_stride(map.out));
  const auto seen = views[0].is_dense() ? seen_through(views, read) : std::nullopt;
  if (!seen) return std::nullopt;
  for (size_t i = 0; i < leaves.size(); ++i) leaves[i].term->value.view = (*seen)[i + 1];
  return std::move(map.term);
}

class Fuser {
 public:
  explicit Fuser(Recorder& recorder)
      : recorder_(recorder), loops_(recorder.loops()), users_(recorder.plan().tensors.size()) {
    for (size_t step = 0; step < recorder.plan().steps.size(); ++step) {
      Step copy = recorder.plan().steps[step];
      for_each_tensor(copy, [&](size_t tensor) { users_[tensor].insert(step); });
    }
  }

  Plan run() && {
    std::set<size_t> removed;
    for (auto& [step, loop] : loops_) {
      if (fuse_into_readers(step, loop)) removed.insert(step);
    }
    std::map<size_t, Launch> launches;
    for (const size_t step : changed_) {
      if (!removed.contains(step)) launches.emplace(step, launch_of(recorder_, loops_.at(step)));
    }
    Plan plan = std::move(recorder_).take_plan();
    for (auto& [step, launch] : launches) plan.steps[step].action = std::move(launch);
    std::vector<Step> steps = std::exchange(plan.steps, {});
    for (size_t step = 0; step < steps.size(); ++step) {
      if (!removed.contains(step)) plan.steps.push_back(std::move(steps[step]));
    }
    return plan;
  }

 private:
  bool fuse_into_readers(size_t step, Loop& map) {
    const size_t tensor = map.out.tensor;
    const Tensor& held = recorder_.plan().tensors[tensor];
    const int64_t points = element_count(map.out.shape);
    if (map.kind != Loop::Kind::map || !recorder_.allocation_of(tensor) || held.dtype != map.out.dtype ||
        held.count() != points)
      return false;
    std::set<size_t> readers = users_[tensor];
    if (*readers.begin() != step || readers.size() > most_readers + 1) return false;
    readers.erase(step);
    if (readers.size() > 1 && (points > cheap_points / 4 || term_count(map.term) > most_repeated_terms)) return false;

    std::map<size_t, Loop> fused;
    for (const size_t reader : readers) {
      if (!loops_.contains(reader) || reader - step > most_steps_apart) return false;
      Loop& loop = fused.emplace(reader, loops_.at(reader)).first->second;
      if (!substitute(map, loop) || is_overwritten(map, step, reader) || reads_own_result(loop)) return false;
    }
    for (auto& [reader, loop] : fused) {
      loops_.at(reader) = std::move(loop);
      changed_.insert(reader);
    }
    return true;
  }

  static bool substitute(const Loop& map, Loop& reader) {
    const int64_t points = element_count(reader.out.shape);
    if (reader.out.tensor == map.out.tensor || points == 0 ||
        points > std::max(cheap_points, element_count(map.out.shape)))
      return false;
    for (const auto& [leaf, is_pointer] : leaves_of(reader)) {
      const View& read = leaf->value.view;
      if (read.tensor != map.out.tensor) continue;
      std::optional<LoopTerm> term = is_pointer || read.dtype != map.out.dtype ? std::nullopt : inlined(map, read);
      if (!term) return false;
      term->name = leaf->name;
      *leaf = std::move(*term);
    }
    if (map.label.size() + reader.label.size() < most_label_bytes) reader.label = map.label + "+" + reader.label;
    return term_count(reader.term) <= most_terms;
  }

  static bool is_read_by(const Leaf& leaf, const View& written) {
    const View& read = leaf.term->value.view;
    return leaf.is_pointer ? read.tensor == written.tensor : may_overlap(read, written);
  }

  /// Whether a step between the two writes what the map reads.
  [[nodiscard]] bool is_overwritten(Loop& map, size_t step, size_t reader) const {
    const std::vector<Leaf> leaves = leaves_of(map);
    const auto& writes = recorder_.writes();
    return std::any_of(writes.upper_bound(step), writes.lower_bound(reader), [&](const auto& write) {
      return std::ranges::any_of(leaves, [&](const Leaf& leaf) { return is_read_by(leaf, write.second); });
    });
  }

  /// A map may read the element that it writes, and no other.
  static bool reads_own_result(Loop& loop) {
    return std::ranges::any_of(leaves_of(loop), [&](const Leaf& leaf) {
      const View& read = leaf.term->value.view;
      if (loop.kind != Loop::Kind::map) return read.tensor == loop.out.tensor;
      return is_read_by(leaf, loop.out) && (leaf.is_pointer || !is_same_view(read, loop.out));
    });
  }

  Recorder& recorder_;
  std::map<size_t, Loop> loops_;
  std::vector<std::set<size_t>> users_;  ///< the steps that use each tensor, before any was fused
  std::set<size_t> changed_;
};

void drop_unused_kernels(Plan& plan) {
  std::vector<KernelSource> kernels = std::exchange(plan.kernels, {});
  std::map<size_t, size_t> places;
  for (Step& step : plan.steps) {
    auto* launch = std::get_if<Launch>(&step.action);
    if (launch == nullptr) continue;
    const auto [place, is_new] = places.emplace(launch->kernel, plan.kernels.size());
    if (is_new) plan.kernels.push_back(std::move(kernels[launch->kernel]));
    launch->kernel = place->second;
  }
}

}  // namespace

Plan fused_plan(Recorder&& recorder) {
  Plan plan = Fuser(recorder).run();
  drop_unused_kernels(plan);
  return plan;
}

}  // namespace kiln
