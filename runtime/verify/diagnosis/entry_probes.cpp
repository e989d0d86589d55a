#include "verify/diagnosis/entry_probes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "tensor/element.hpp"

namespace kiln {
namespace {

/// One axis of one floating-point input.
struct InputAxis {
  std::string input;
  std::string name;  ///< "axis 1 (K)"
  int64_t extent;
  int64_t stride;
  double size;  ///< the input's root mean square
  std::string dim;
};

/// Those that the wrong output lacks come first, since they are summed over.
std::vector<InputAxis> input_axes(const Experiment& experiment) {
  std::array<std::vector<InputAxis>, 2> axes;
  for (const TensorSpec& spec : experiment.workload().spec.problem.inputs) {
    const Array& values = experiment.inputs().at(spec.name);
    for (size_t axis = values.shape.size(); axis-- > 0 && is_floating(values.dtype);) {
      const std::string& dim = spec.shape[axis].text();
      if (values.shape[axis] < 2) continue;
      axes.at(size_t{std::ranges::count(experiment.failure().axes, dim) > 0})
          .push_back({spec.name, kiln::format("axis {} ({})", axis, dim), values.shape[axis],
                      dense_strides(values.shape)[axis], summarise(values).root_mean_square, dim});
    }
  }
  std::ranges::move(axes[1], std::back_inserter(axes[0]));
  return axes[0];
}

class EntryProber {
 public:
  EntryProber(const Experiment& experiment, LaunchBudget& launches)
      : experiment_(experiment),
        failure_(experiment.failure()),
        output_(experiment.first().outputs[0]),
        launches_(launches) {}

  [[nodiscard]] std::optional<Finding> run() const {
    const std::vector<InputAxis> axes = input_axes(experiment_);
    // With a wrong index, the entries of a table that are left unread are only a symptom.
    const bool has_indices =
        std::ranges::any_of(experiment_.inputs(), [](auto& input) { return !is_floating(input.second.dtype); });
    for (const InputAxis& axis : has_indices ? std::vector<InputAxis>{} : axes) {
      if (auto found = find_ignored_entries(axis)) return found;
    }
    for (const InputAxis& axis : axes) {
      if (auto found = find_wrong_reach(axis)) return found;
    }
    for (const InputAxis& axis : has_exponential(experiment_.workload().spec) ? axes : std::vector<InputAxis>{}) {
      if (auto found = find_missing_rescale(axis)) return found;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] Arrays raised(const InputAxis& axis, int64_t first, int64_t end) const {
    return with_change(experiment_.inputs(), axis.input, [&](const Array& array, int64_t at) {
      const int64_t entry = at / axis.stride % axis.extent;
      return array.at(at) + (entry >= first && entry < end ? axis.size * (2 + 4 * mix_to_unit(at)) : 0);
    });
  }

  /// How many elements are not what they were, among those that are not simply these entries' own.
  [[nodiscard]] int64_t count_moved(const Array& before, const Array& after, const InputAxis& axis, int64_t first,
                                    int64_t end) const {
    const bool is_aligned = experiment_.inputs().at(axis.input).shape == before.shape;
    int64_t moved = 0;
    for (int64_t at = 0; at < before.count(); ++at) {
      const int64_t entry = at / axis.stride % axis.extent;
      if (is_aligned && entry >= first && entry < end) continue;
      moved += int64_t{!(std::abs(after.at(at) - before.at(at)) <= output_.allowed(at) / 16)};
    }
    return moved;
  }

  [[nodiscard]] bool ignores(const InputAxis& axis, int64_t first, int64_t end) const {
    const std::optional<Arrays> got =
        !launches_.take() ? std::nullopt : experiment_.launch(raised(axis, first, end), experiment_.setup);
    return got && count_moved(output_.got, got->at(output_.name), axis, first, end) == 0;
  }

  /// Whether they move the reference clearly, in much of what is wrong.
  [[nodiscard]] bool matter(const InputAxis& axis, int64_t first, int64_t end) const {
    const std::optional<Observation> seen = launches_.observe(raised(axis, first, end));
    if (!seen) return false;
    const Array& expected = seen->outputs[0].expected;
    const Array far = tabulate(DType::f64, expected.shape, [&](int64_t at) {
      return output_.is_wrong(at) && std::abs(expected.at(at) - output_.expected.at(at)) > output_.allowed(at)
                 ? expected.at(at)
                 : output_.expected.at(at);
    });
    return count_moved(output_.expected, far, axis, first, end) > 0;
  }

  [[nodiscard]] std::optional<Finding> find_ignored_entries(const InputAxis& axis) const {
    constexpr int64_t tried = 8;
    // They are the whole cause if it is right once they are zeros.
    const auto finding = [&](const std::string& which, int64_t first = 0, int64_t end = 0) {
      const auto zeroed = [&](const Array& array, int64_t at) {
        const int64_t entry = at / axis.stride % axis.extent;
        return entry >= first && entry < end ? 0 : array.at(at);
      };
      return Finding{
          "dropped_entries",
          kiln::format("it ignores {} of '{}' along {}: a change there moves the reference, and not the result", which,
                       axis.input, axis.name),
          first < end && launches_.passes_on(with_change(experiment_.inputs(), axis.input, zeroed))};
    };
    std::vector<std::string> dropped;
    const std::vector<int64_t> scattered = draw_entries(axis.extent, std::min(tried, axis.extent), 0);
    std::set<int64_t> entries(scattered.begin(), scattered.end());
    for (int64_t tile = 16; tile < std::min<int64_t>(axis.extent, 2048); tile *= 4) entries.insert({tile - 1, tile});
    for (const int64_t entry : entries) {
      if (ignores(axis, entry, entry + 1) && matter(axis, entry, entry + 1)) dropped.push_back(std::to_string(entry));
    }
    if (dropped.empty()) return std::nullopt;
    if (experiment_.inputs().at(axis.input).shape != output_.got.shape && ignores(axis, 0, axis.extent))
      return finding("all");
    for (const bool is_tail : {true, false}) {
      if (std::ranges::count(dropped, std::to_string(is_tail ? axis.extent - 1 : 0)) == 0) continue;
      int64_t length = 1;
      for (int64_t too_long = axis.extent; too_long - length > 1;) {
        const int64_t middle = (length + too_long) / 2;
        (ignores(axis, is_tail ? axis.extent - middle : 0, is_tail ? axis.extent : middle) ? length : too_long) =
            middle;
      }
      const auto is_within = [&](const std::string& entry) {
        return (is_tail ? axis.extent - 1 - std::stoll(entry) : std::stoll(entry)) < length;
      };
      if (launches_.is_spent() || !std::ranges::all_of(dropped, is_within)) continue;
      const std::string run = length == 1 ? "entry" : count_of(length, "entry", "entries");
      return is_tail ? finding(kiln::format("the last {}, from {},", run, axis.extent - length), axis.extent - length,
                               axis.extent)
                     : finding("the first " + run, 0, length);
    }
    return finding(kiln::format("some entries, {} among them,", join(dropped)));
  }

  /// Compares the indices, along the output's axis of the same dim, that one entry of the input has an effect on.
  [[nodiscard]] std::optional<Finding> find_wrong_reach(const InputAxis& axis) const {
    const size_t along = std::ranges::find(failure_.axes, axis.dim) - failure_.axes.begin();
    if (along == failure_.axes.size()) return std::nullopt;
    const int64_t stride = dense_strides(output_.got.shape)[along];
    for (const int64_t entry : {axis.extent / 2, int64_t{0}}) {
      const std::optional<Observation> seen = launches_.observe(raised(axis, entry, entry + 1));
      if (!seen) continue;
      // The most that the result and the reference move at each index, as a share of what is allowed.
      std::vector<std::array<double, 2>> moves(axis.extent);
      for (int64_t at = 0; at < output_.got.count(); ++at) {
        auto& [got, expected] = moves[at / stride % axis.extent];
        got = std::fmax(got, std::abs(seen->outputs[0].got.at(at) - output_.got.at(at)) / output_.allowed(at));
        expected = std::fmax(
            expected, std::abs(seen->outputs[0].expected.at(at) - output_.expected.at(at)) / output_.allowed(at));
      }
      if (std::ranges::count_if(moves, [](auto& move) { return move[0] > 1 && move[1] > 1; }) < 2) continue;
      for (const size_t mover : {0, 1}) {
        std::vector<int64_t> indices;
        for (int64_t i = 0; i < axis.extent; ++i) {
          if (moves[i].at(mover) > 4 && moves[i].at(1 - mover) < 1e-6) indices.push_back(i);
        }
        if (indices.empty()) continue;
        const std::string where =
            indices.size() == 1 ? kiln::format("index {}", indices[0])
                                : kiln::format("{} indices from {} to {}", indices.size(), indices[0], indices.back());
        return Finding{"wrong_reach",
                       kiln::format("entry {} of '{}' along {} {} the result at {}, where it {} the reference", entry,
                                    axis.input, axis.name, mover == 0 ? "affects" : "does not affect", where,
                                    mover == 0 ? "does not affect" : "affects"),
                       false};
      }
    }
    return std::nullopt;
  }

  /// With equal entries but one, a running maximum rises for either a higher or a lower value of that one, never both.
  [[nodiscard]] std::optional<Finding> find_missing_rescale(const InputAxis& axis) const {
    const auto equal_but_for = [&](int64_t entry, double change) {
      return launches_.observe(with_change(experiment_.inputs(), axis.input, [&](const Array& array, int64_t at) {
        const int64_t own = at / axis.stride % axis.extent;
        return array.at(at - own * axis.stride) + (own == entry ? change * axis.size : 0);
      }));
    };
    const auto equal = equal_but_for(0, 0);
    if (!equal || !equal->passes()) return std::nullopt;
    const std::array last{equal_but_for(axis.extent - 1, 3), equal_but_for(axis.extent - 1, -3)};
    const std::array first{equal_but_for(0, 3), equal_but_for(0, -3)};
    if (!last[0] || !last[1] || !first[0] || !first[1]) return std::nullopt;
    // In a narrow type, a wrong scale too may show on one side only. But it does so wherever the entry stands.
    const bool is_precise = output_.bound.rtol < 1e-3;
    std::array<bool, 2> has_wrong{};
    for (int64_t at = 0; at < output_.got.count(); ++at) {
      for (size_t side = 0; side < 2; ++side) {
        if (!last.at(side)->outputs[0].is_wrong(at)) continue;
        if (last.at(1 - side)->outputs[0].is_wrong(at) || (!is_precise && first.at(side)->outputs[0].is_wrong(at)))
          return std::nullopt;
        has_wrong.at(side) = true;
      }
    }
    // Where the input is itself the exponent, every row's maximum rises on the same side.
    const bool is_aligned =
        experiment_.inputs().size() == 1 && experiment_.inputs().at(axis.input).shape == output_.got.shape;
    if (has_wrong[0] == has_wrong[1] && (is_aligned || !has_wrong[0])) return std::nullopt;
    return Finding{
        "missing_rescale",
        kiln::format("it is right until a later entry of '{}' along {} raises the maximum, so terms that were "
                     "shifted by different maxima are combined without being rescaled",
                     axis.input, axis.name)};
  }

  const Experiment& experiment_;
  const WrongOutput& failure_;
  Observation::Output output_;
  LaunchBudget& launches_;
};

}  // namespace

std::optional<Finding> probe_entries(const Experiment& experiment, LaunchBudget& launches) {
  return EntryProber(experiment, launches).run();
}

}  // namespace kiln
