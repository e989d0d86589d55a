#include "select/search_space.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "select/tuning.hpp"

namespace kiln {
namespace {

/// Far more than any budget could try, and few enough to list in a moment.
constexpr size_t most_points = 20'000;

using Axes = std::map<std::string, std::vector<std::string>>;

/// A variant's default point, and the values to try for each param that is free.
std::pair<TuningPoint, Axes> axes_of(const Workload& workload, const VariantSpec& variant) {
  const auto& settings = workload.instance.param_settings;
  const Configuration defaults{&variant, resolve_params(variant, workload.instance, settings)};
  TuningPoint origin = point_of(defaults);
  for (const auto& [name, value] : defaults.params) {
    if (find_named(settings, name) != nullptr) origin.settings[name] = to_setting(value);
  }
  const Scope scope = scope_with(defaults.variant->plan, workload.instance, defaults.params);
  Axes axes;
  for (const auto& [name, values] : variant.tune) {
    if (find_named(settings, name) != nullptr) continue;
    for (const Expression& value : values) axes[name].push_back(to_setting(value.value(scope)));
  }
  return {origin, axes};
}

}  // namespace

std::vector<TuningPoint> search_space(const Workload& workload, Answer& answer) {
  std::vector<TuningPoint> points;
  std::map<std::string, Axes> axes;
  for (const VariantSpec* variant : requested_variants(workload)) {
    std::tie(points.emplace_back(), axes[variant->name]) = axes_of(workload, *variant);
  }
  // Breadth first, from all the variants at once, so that a short budget is shared among them.
  std::set<TuningPoint> seen(points.begin(), points.end());
  for (size_t i = 0; i < points.size() && points.size() < most_points; ++i) {
    for (const auto& [name, values] : axes.at(points[i].variant)) {
      for (const std::string& value : values) {
        TuningPoint next = points[i];
        next.settings[name] = value;
        if (points.size() < most_points && seen.insert(next).second) points.push_back(std::move(next));
      }
    }
  }
  if (points.size() >= most_points) {
    answer.warn(
        kiln::format("only the {} points nearest the defaults are searched; fix some params with -D", most_points));
  }
  // A point whose params do not work out stays in, so that its error is reported.
  std::erase_if(points, [&](const TuningPoint& point) {
    bool excluded = false;
    attempt([&] { excluded = !configuration_at(workload.spec, workload.instance, point); });
    return excluded;
  });
  return points;
}

}  // namespace kiln
