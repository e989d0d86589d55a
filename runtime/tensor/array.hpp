#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>

#include "os/memory.hpp"
#include "tensor/shape.hpp"

namespace kiln {

/// A tensor's values in main memory. Copies share them, so an array is filled once and then only read.
class Array {
 public:
  Array(DType element_type, Shape extents);

  [[nodiscard]] int64_t count() const { return element_count(shape); }
  [[nodiscard]] int64_t bytes() const { return byte_count(dtype, shape); }
  [[nodiscard]] std::byte* data(int64_t element = 0) const { return pages_->get() + element * size_of(dtype); }
  [[nodiscard]] double at(int64_t element) const;
  [[nodiscard]] std::vector<double> values(int64_t first, int64_t length) const;

  /// The same values, rounded to another dtype.
  [[nodiscard]] Array as(DType other) const;

  DType dtype;
  Shape shape;

 private:
  std::shared_ptr<Pages> pages_;
};

/// Arrays by tensor name.
using Arrays = std::map<std::string, Array, std::less<>>;

/// Work on arrays goes in chunks of this many elements, small enough to stay in cache.
inline constexpr int64_t chunk_elements = 1 << 13;

/// Calls `work(first, length)` for each chunk of `count` elements, in parallel.
void for_each_chunk(int64_t count, const std::function<void(int64_t, int64_t)>& work);

/// An array whose elements are `value(position)`, which is called from several threads.
Array tabulate(DType dtype, const Shape& shape, const std::function<double(int64_t)>& value);

/// The position of the first element in which two arrays of one dtype and shape differ by even a bit.
std::optional<int64_t> first_difference(const Array& a, const Array& b);

}  // namespace kiln
