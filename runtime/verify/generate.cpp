#include "verify/generate.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "tensor/element.hpp"

namespace kiln {
namespace {

/// Two values at a time, since normal ones come in pairs. `counter` is the first one's.
std::array<double, 2> draw_pair(const Distribution& from, uint64_t counter) {
  const double u = mix_to_unit(counter);
  const double v = mix_to_unit(counter + 1);
  if (from.kind == InitSpec::Kind::normal) {
    const double radius = from.second * std::sqrt(-2 * std::log(1 - u));
    return {from.first + radius * std::cos(2 * std::numbers::pi * v),
            from.first + radius * std::sin(2 * std::numbers::pi * v)};
  }
  const auto within = [&](double share) {
    const double offset = share * (from.second - from.first);
    return from.first + (from.kind == InitSpec::Kind::integers ? std::floor(offset) : offset);
  };
  return {within(u), within(v)};
}

/// Puts special values among those that were drawn. None lies outside a range that the spec states.
class Pattern {
 public:
  Pattern(const Tensor& tensor, const Distribution& from, uint64_t stream, const Variation& variation)
      : from_(from),
        stream_(mix(stream)),
        name_(variation.pattern),
        is_main_(variation.is_main),
        is_normal_(from.kind == InitSpec::Kind::normal),
        row_length_(tensor.shape.empty() ? 1 : tensor.shape.back()) {
    // Far enough for a sum of squares to cancel in f32, and near enough for the dtype to keep the values apart.
    if (is_floating(tensor.dtype))
      offset_ = std::min(1000.0, std::ldexp(1, info_of(tensor.dtype).format.fraction_bits));
  }

  [[nodiscard]] double apply(double value, int64_t position) const {
    constexpr uint64_t tied_values = 5;
    const int64_t row = position / row_length_;
    const uint64_t chance = mix(stream_ + position);
    if (name_ == "ties") return shared_value(chance % tied_values);
    if (name_ == "edges") return is_main_ && row % 4 == 1 && is_normal_ ? 0 : edge_value(value, chance % 8);
    if (!is_main_) return value;
    if (name_ == "constant") return row % 3 == 0 ? shared_value(row) : value;
    if (!is_normal_ && name_ == "negative" && from_.first < 0 && from_.second > 0) return negative_within_range(value);
    if (!is_normal_ || offset_ == 0) return value;
    if (name_ == "negative") return from_.first - std::abs(value - from_.first) - from_.second / 8;
    return value + (name_ == "offset" ? offset_ : -offset_) * from_.second;
  }

 private:
  [[nodiscard]] double shared_value(uint64_t which) const { return draw_pair(from_, ~stream_ + 2 * which)[0]; }

  [[nodiscard]] double negative_within_range(double value) const {
    const double mapped = from_.first * (from_.second - value) / (from_.second - from_.first);
    return from_.kind == InitSpec::Kind::integers ? std::floor(mapped) : mapped;
  }

  /// Zeros, round numbers and the ends of a range, among other values.
  [[nodiscard]] double edge_value(double value, uint64_t eighth) const {
    // A range leaves out its high end.
    const double high =
        from_.second - (from_.kind == InitSpec::Kind::integers ? 1 : std::ldexp(from_.second - from_.first, -20));
    if (eighth == 0) return is_normal_ ? 0 : std::max(from_.first, std::min(0.0, high));
    if (is_normal_) return eighth < 3 && std::abs(value) < 1.25 ? std::rint(2 * value) / 2 : value;
    return eighth == 1 ? from_.first : eighth == 2 ? high : value;
  }

  Distribution from_;
  uint64_t stream_;
  std::string_view name_;
  bool is_main_;
  bool is_normal_;
  int64_t row_length_;
  double offset_ = 0;
};

void sort_rows(Array& array) {
  const int64_t length = array.shape.empty() ? 1 : array.shape.back();
  for (int64_t first = 0; first < array.count(); first += length) {
    std::vector<double> row = array.values(first, length);
    std::ranges::sort(row);
    encode(array.dtype, row.data(), length, array.data(first));
  }
}

}  // namespace

uint64_t stream_of(const std::string& tensor, uint64_t seed) {
  uint64_t stream = mix(seed);
  for (const char c : tensor) stream = mix(stream + c);
  return stream;
}

Distribution distribution_of(const Tensor& tensor, const InitSpec& init, const Scope& scope, double scale) {
  Distribution made{init.kind, 0, 1, largest_value(tensor.dtype)};
  if (init.kind == InitSpec::Kind::fan_in) {
    const int64_t row = element_count({tensor.shape.begin() + (tensor.shape.size() > 1 ? 1 : 0), tensor.shape.end()});
    const int64_t fan_in = init.numbers.empty() ? row : init.numbers[0].integer(scope);
    if (fan_in < 0 || !is_floating(tensor.dtype))
      reject(init.where, "'fan_in' needs floats in '{}', and a count", tensor.name);
    const double bound = 1 / std::sqrt(std::max<int64_t>(fan_in, 1));
    made = {InitSpec::Kind::uniform, -bound, bound, made.limit};
  } else if (!init.numbers.empty()) {
    const auto number = [&](const Expression& bound) {
      return init.kind == InitSpec::Kind::integers ? static_cast<double>(bound.integer(scope)) : bound.number(scope);
    };
    made.first = number(init.numbers.front());
    made.second = number(init.numbers.back());
  } else if (tensor.dtype == DType::boolean) {
    made = {InitSpec::Kind::integers, 0, 2, 1};
  }

  if (made.kind == InitSpec::Kind::normal) {
    if (made.second < 0) reject(init.where, "the standard deviation of '{}' is negative", tensor.name);
    if (is_floating(tensor.dtype)) made.second *= scale;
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

Array generate(const Tensor& tensor, const InitSpec& init, const Scope& scope, uint64_t seed,
               const Variation& variation) {
  const Distribution distribution = distribution_of(tensor, init, scope, variation.scale);
  const uint64_t stream = stream_of(tensor.name, seed);
  const Pattern pattern(tensor, distribution, stream, variation);
  Array array(tensor.dtype, tensor.shape);
  for_each_chunk(array.count(), [&](int64_t first, int64_t length) {
    std::vector<double> values(length + length % 2);
    for (int64_t i = 0; i < length; i += 2) std::ranges::copy(draw_pair(distribution, stream + first + i), &values[i]);
    for (int64_t i = 0; i < length && !variation.pattern.empty(); ++i) values[i] = pattern.apply(values[i], first + i);
    if (distribution.kind == InitSpec::Kind::normal && is_floating(tensor.dtype)) {
      for (double& value : values) value = std::clamp(value, -distribution.limit, distribution.limit);
    }
    encode(array.dtype, values.data(), length, array.data(first));
  });
  if (init.sorted) sort_rows(array);
  return array;
}

}  // namespace kiln
