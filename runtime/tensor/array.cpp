#include "tensor/array.hpp"

#include <algorithm>
#include <cstring>

#include "os/parallel.hpp"
#include "tensor/element.hpp"

namespace kiln {

Array::Array(DType element_type, Shape extents)
    : dtype(element_type), shape(std::move(extents)), pages_(std::make_shared<Pages>(map_pages(bytes()))) {}

double Array::at(int64_t element) const {
  double value = 0;
  decode(dtype, data(element), 1, &value);
  return value;
}

std::vector<double> Array::values(int64_t first, int64_t length) const {
  std::vector<double> decoded(length);
  decode(dtype, data(first), length, decoded.data());
  return decoded;
}

Array Array::as(DType other) const {
  if (other == dtype) return *this;
  Array converted(other, shape);
  if (exceeds_double(dtype) && exceeds_double(other)) {
    // A double would round them. The callers have checked that they fit.
    std::memcpy(converted.data(), data(), bytes());
    return converted;
  }
  for_each_chunk(count(), [&](int64_t first, int64_t length) {
    encode(other, values(first, length).data(), length, converted.data(first));
  });
  return converted;
}

void for_each_chunk(int64_t count, const std::function<void(int64_t, int64_t)>& work) {
  // A thread takes megabytes at a time, so that two never fault in the same huge page.
  constexpr int64_t share = 128 * chunk_elements;
  parallel_for((count + share - 1) / share, [&](int64_t part) {
    const int64_t end = std::min(count, (part + 1) * share);
    for (int64_t first = part * share; first < end; first += chunk_elements) {
      work(first, std::min(chunk_elements, end - first));
    }
  });
}

Array tabulate(DType dtype, const Shape& shape, const std::function<double(int64_t)>& value) {
  Array array(dtype, shape);
  for_each_chunk(array.count(), [&](int64_t first, int64_t length) {
    std::vector<double> values(length);
    for (int64_t i = 0; i < length; ++i) values[i] = value(first + i);
    encode(dtype, values.data(), length, array.data(first));
  });
  return array;
}

std::optional<int64_t> first_difference(const Array& a, const Array& b) {
  if (std::memcmp(a.data(), b.data(), a.bytes()) == 0) return std::nullopt;
  return (std::mismatch(a.data(), a.data(a.count()), b.data()).first - a.data()) / size_of(a.dtype);
}

}  // namespace kiln
