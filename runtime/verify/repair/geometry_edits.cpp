#include "verify/repair/geometry_edits.hpp"

#include <bit>
#include <set>

#include "device/device.hpp"

namespace kiln {
namespace {

/// Along an axis that a kernel ignores, more blocks only repeat its work.
std::vector<GeometryEdit> geometry_changes(bool reads_y) {
  std::vector<GeometryEdit> edits;
  const auto add = [&](bool applies, const char* words, void (*change)(Geometry&)) {
    if (applies) edits.push_back({words, change});
  };
  add(reads_y, "the grid's x and y swapped", [](Geometry& launch) { std::swap(launch.grid.x, launch.grid.y); });
  add(true, "one more block along the grid's x", [](Geometry& launch) { ++launch.grid.x; });
  add(reads_y, "one more block along the grid's y", [](Geometry& launch) { ++launch.grid.y; });
  add(reads_y, "one more block along the grid's x and y", [](Geometry& launch) { ++launch.grid.x, ++launch.grid.y; });
  add(true, "more blocks along the grid's x, so the grid does not cover the work",
      [](Geometry& launch) { launch.grid.x *= 32; });
  add(true, "the block's x rounded up to a power of two",
      [](Geometry& launch) { launch.block.x = std::bit_ceil(launch.block.x); });
  add(true, "more threads along the block's x",
      [](Geometry& launch) { launch.block.x = max_block_threads / (launch.block.y * launch.block.z); });
  return edits;
}

}  // namespace

bool GeometryEdit::apply(Plan& plan) const {
  bool has_launch = false;
  for (Step& step : plan.steps) {
    auto* launch = std::get_if<Launch>(&step.action);
    if (launch == nullptr || step.where.line != where.line) continue;
    change(launch->geometry);
    has_launch = true;
  }
  return has_launch;
}

std::vector<GeometryEdit> list_geometry_edits(const Plan& plan, bool reads_y) {
  std::vector<GeometryEdit> edits;
  std::set<int> lines;
  for (const Step& step : plan.steps) {
    const auto* launch = std::get_if<Launch>(&step.action);
    if (launch == nullptr || !plan.kernels[launch->kernel].interface.empty() || !lines.insert(step.where.line).second)
      continue;
    for (const GeometryEdit& edit : geometry_changes(reads_y)) edits.push_back({edit.words, edit.change, step.where});
  }
  return edits;
}

}  // namespace kiln
