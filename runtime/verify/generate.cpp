#include "verify/generate.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tensor/element.hpp"

namespace kiln {
namespace {

/// The SplitMix64 output function: a well-mixed number for each counter.
uint64_t mix(uint64_t counter) {
  uint64_t z = (counter + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

struct Distribution {
  InitSpec::Kind kind;
  double first;
  double second;
  uint64_t stream;

  [[nodiscard]] double unit(int64_t position) const {
    return static_cast<double>(mix(stream + position) >> 11) * 0x1p-53;
  }

  /// `values` has an even length and starts at an even position, since normal values come in pairs.
  void draw(int64_t position, std::span<double> values) const {
    for (size_t i = 0; i < values.size(); i += 2, position += 2) {
      const double u = unit(position);
      const double v = unit(position + 1);
      if (kind == InitSpec::Kind::normal) {
        const double radius = second * std::sqrt(-2 * std::log(1 - u));
        values[i] = first + radius * std::cos(2 * std::numbers::pi * v);
        values[i + 1] = first + radius * std::sin(2 * std::numbers::pi * v);
      } else {
        values[i] = within(u);
        values[i + 1] = within(v);
      }
    }
  }

  [[nodiscard]] double within(double share) const {
    const double offset = share * (second - first);
    return first + (kind == InitSpec::Kind::integers ? std::floor(offset) : offset);
  }
};

Distribution distribution_of(const Tensor& tensor, const InitSpec& init, const Scope& scope, uint64_t seed) {
  Distribution made{init.kind, 0, 1, mix(seed)};
  for (const char c : tensor.name) made.stream = mix(made.stream + c);
  if (!init.numbers.empty()) {
    const auto number = [&](const Expression& bound) {
      return init.kind == InitSpec::Kind::integers ? static_cast<double>(bound.integer(scope)) : bound.number(scope);
    };
    made.first = number(init.numbers.front());
    made.second = number(init.numbers.back());
  } else if (tensor.dtype == DType::boolean) {
    made = {InitSpec::Kind::integers, 0, 2, made.stream};
  }

  if (made.kind == InitSpec::Kind::normal) {
    if (made.second < 0) reject(init.where, "the standard deviation of '{}' is negative", tensor.name);
    return made;
  }
  const double highest = made.kind == InitSpec::Kind::integers ? made.second - 1 : made.second;
  if (highest < made.first && tensor.count() > 0) {
    reject(init.where, "the range [{}, {}] for '{}' is empty", made.first, made.second, tensor.name);
  }
  for (const double bound : {made.first, highest}) {
    if (tensor.count() == 0 || holds(tensor.dtype, made.kind == InitSpec::Kind::uniform ? std::rint(bound) : bound))
      continue;
    reject(init.where, "'{}' is {}, which cannot hold {}", tensor.name, name_of(tensor.dtype), bound);
  }
  return made;
}

void sort_rows(Array& array) {
  const int64_t length = array.shape.empty() ? 1 : array.shape.back();
  for (int64_t first = 0; first < array.count(); first += length) {
    std::vector<double> row = array.values(first, length);
    std::ranges::sort(row);
    encode(array.dtype, row.data(), length, array.data(first));
  }
}

}  // namespace

Array generate(const Tensor& tensor, const InitSpec& init, const Scope& scope, uint64_t seed, double scale) {
  Distribution distribution = distribution_of(tensor, init, scope, seed);
  if (distribution.kind == InitSpec::Kind::normal && is_floating(tensor.dtype)) distribution.second *= scale;
  Array array(tensor.dtype, tensor.shape);
  for_each_chunk(array.count(), [&](int64_t first, int64_t length) {
    std::vector<double> values(length + length % 2);
    distribution.draw(first, values);
    encode(array.dtype, values.data(), length, array.data(first));
  });
  if (init.sorted) sort_rows(array);
  return array;
}

}  // namespace kiln
