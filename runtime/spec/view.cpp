#include "spec/view.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln {
namespace {

struct Range {
  int64_t start;
  int64_t count;
  int64_t step;
};

Range clamped(const Term& range, int64_t extent, const Scope& scope) {
  const auto part = [&](size_t index, int64_t absent) {
    const Term& term = range.operands[index];
    return term.kind == Term::Kind::omitted ? absent : to_integer(evaluate(term, scope));
  };
  const auto bound = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + extent : at, 0, extent); };
  const int64_t start = bound(part(0, 0));
  const int64_t stop = bound(part(1, extent));
  const int64_t step = part(2, 1);
  if (step < 1) reject({}, "a slice's step must be positive, not {}", step);
  if (stop <= start) return {0, 0, 1};
  return {start, (stop - start - 1) / step + 1, std::min(step, extent)};
}

}  // namespace

View whole_view(size_t tensor, const Scope& scope) {
  const Tensor& whole = scope.tensors[tensor];
  return {.tensor = tensor, .dtype = whole.dtype, .shape = whole.shape, .strides = whole.all_strides()};
}

bool is_view(const Term& term, const Scope& scope) {
  return term.kind == Term::Kind::subscript ||
         (term.kind == Term::Kind::name && find_named(scope.tensors, term.text) != nullptr);
}

View evaluate_view(const Term& term, const Scope& scope) {
  const Tensor* tensor = is_view(term, scope) ? find_named(scope.tensors, term.text) : nullptr;
  if (tensor == nullptr) reject({}, "a tensor is needed here{}", suggestion(term.text, names_of(scope.tensors)));
  const View whole = whole_view(tensor - scope.tensors.data(), scope);
  if (term.operands.size() > whole.shape.size()) {
    reject({}, "'{}' has {}, not {}", tensor->name, count_of(std::ssize(whole.shape), "axis", "axes"),
           term.operands.size());
  }

  View view{.tensor = whole.tensor, .dtype = whole.dtype};
  for (size_t axis = 0; axis < whole.shape.size(); ++axis) {
    const int64_t extent = whole.shape[axis];
    const bool given = axis < term.operands.size();
    if (given && term.operands[axis].kind != Term::Kind::range) {
      const int64_t index = to_integer(evaluate(term.operands[axis], scope));
      if (index < -extent || index >= extent) {
        reject({}, "index {} is outside axis {} of '{}', whose extent is {}", index, axis, tensor->name, extent);
      }
      view.offset += (index < 0 ? index + extent : index) * whole.strides[axis];
      continue;
    }
    const Range range = given ? clamped(term.operands[axis], extent, scope) : Range{0, extent, 1};
    view.offset += range.start * whole.strides[axis];
    view.shape.push_back(range.count);
    view.strides.push_back(range.step * whole.strides[axis]);
  }
  return view;
}

}  // namespace kiln
