#include "tensor/strided.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace kiln {
namespace {

/// Calls `copy(dense, offset, bytes)` for each run of elements that is contiguous in both forms.
template <class Copy>
void for_each_contiguous_run(const Array& array, const Shape& strides, const Copy& copy) {
  const int64_t element = size_of(array.dtype);
  const int64_t run = !strides.empty() && strides.back() == 1 ? array.shape.back() : 1;
  const int64_t count = array.count();
  for (int64_t first = 0; first < count; first += run) {
    int64_t offset = 0;
    int64_t rest = first;
    for (size_t axis = strides.size(); axis-- > 0; rest /= array.shape[axis]) {
      offset += rest % array.shape[axis] * strides[axis];
    }
    copy(array.data(first), offset * element, run * element);
  }
}

}  // namespace

int64_t span_of(const Shape& shape, const Shape& strides) {
  if (element_count(shape) == 0) return 0;
  int64_t span = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (__builtin_add_overflow(span, element_count({shape[axis] - 1, strides[axis]}), &span)) {
      reject({}, "a tensor with strides {} is too large to count in 64 bits", to_string(strides));
    }
  }
  return span;
}

bool is_free_of_overlap(const Shape& shape, const Shape& strides) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return true;
    if (shape[axis] > 1) axes.emplace_back(strides[axis], shape[axis]);
  }
  std::ranges::sort(axes);
  int64_t span = 1;
  for (const auto& [stride, extent] : axes) {
    if (stride < span) return false;
    span += (extent - 1) * stride;
  }
  return true;
}

void scatter(const Array& array, const Shape& strides, std::byte* memory) {
  for_each_contiguous_run(array, strides, [&](const std::byte* dense, int64_t offset, int64_t bytes) {
    std::memcpy(memory + offset, dense, bytes);
  });
}

void gather(const std::byte* memory, const Shape& strides, const Array& array) {
  for_each_contiguous_run(array, strides, [&](std::byte* dense, int64_t offset, int64_t bytes) {
    std::memcpy(dense, memory + offset, bytes);
  });
}

}  // namespace kiln
