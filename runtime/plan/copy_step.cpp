#include "plan/planner.hpp"

namespace kiln {

void Planner::add(const CopySpec& copy) {
  const View from = view_of(copy.from);
  const View to = view_of(copy.to);
  require_writable(to.tensor);
  const auto significant = [](const View& view) {
    View kept{.tensor = view.tensor, .dtype = view.dtype, .offset = view.offset};
    for (size_t axis = 0; axis < view.shape.size(); ++axis) {
      if (view.shape[axis] == 1) continue;
      kept.shape.push_back(view.shape[axis]);
      kept.strides.push_back(view.strides[axis]);
    }
    return kept;
  };
  if (significant(from).shape != significant(to).shape) {
    reject({}, "cannot copy shape {} to shape {}", to_string(from.shape), to_string(to.shape));
  }
  if (element_count(to.shape) == 0) return;
  if (from.dtype != to.dtype || !from.is_dense() || !to.is_dense()) {
    return add_assignment(significant(to), {.value = significant(from)});
  }
  if (from.tensor == to.tensor && std::abs(from.offset - to.offset) < element_count(to.shape)) {
    reject({}, "the two ends of this copy overlap");
  }
  emit(Copy{from, to});
}

void Planner::add(const FillSpec& fill) {
  const View view = view_of(fill.tensor);
  const Expression& value = fill.value;
  require_writable(view.tensor);
  if (value.number(scope_) != 0 || !view.is_dense()) return add_assignment(view, {.value = value.value(scope_)});
  if (element_count(view.shape) > 0) emit(Clear{view});
}

}  // namespace kiln
