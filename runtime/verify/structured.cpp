#include "verify/structured.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "tensor/convert.hpp"
#include "tensor/element.hpp"

namespace kiln {
namespace {

/// The numbers below a bound, in a random order. Only those that have been moved take memory.
class Shuffle {
 public:
  Shuffle(int64_t bound, uint64_t stream) : bound_(bound), stream_(mix(stream)) {}

  /// After the last, it starts another order.
  int64_t next() {
    if (taken_ == bound_) taken_ = 0, moved_.clear();
    const int64_t place = taken_ + static_cast<int64_t>(mix(stream_++) % (bound_ - taken_));
    const int64_t value = at(place);
    moved_[place] = at(taken_++);
    return value;
  }

 private:
  [[nodiscard]] int64_t at(int64_t place) const { return moved_.contains(place) ? moved_.at(place) : place; }

  int64_t bound_;
  uint64_t stream_;
  int64_t taken_ = 0;
  std::unordered_map<int64_t, int64_t> moved_;
};

class StructuredInput {
 public:
  StructuredInput(const Tensor& tensor, const InitSpec& init, const Scope& scope, uint64_t seed)
      : tensor_(tensor), init_(init), scope_(scope), stream_(stream_of(tensor.name, seed)), values_(tensor.count()) {}

  void permutations() {
    const int64_t bound = init_.numbers.empty() ? row_length() : init_.numbers[0].integer(scope_);
    if (bound < row_length())
      reject(init_.where, "a row of '{}' cannot have {} different values below {}", tensor_.name, row_length(), bound);
    require_holds(static_cast<double>(bound - 1));
    for (int64_t first = 0; first < tensor_.count(); first += row_length())
      draw_distinct(first, row_length(), bound, init_.sorted);
  }

  void offsets(bool is_uneven) {
    const auto total = static_cast<double>(init_.numbers[0].integer(scope_));
    const int64_t rows = row_length() - 1;
    if (total < 0 || rows < (total > 0 ? 1 : 0))
      reject(init_.where, "'{}' has {} offsets, which cannot go from 0 to {}", tensor_.name, row_length(), total);
    require_holds(total);
    for (int64_t first = 0; first < tensor_.count(); first += row_length()) {
      const std::span row = std::span(values_).subspan(first, row_length());
      for (int64_t i = 1; i < rows; ++i) {
        const double chance = mix_to_unit(stream_ + first + i);
        const double share =
            is_uneven ? chance * chance * chance : (static_cast<double>(i) + chance - 0.5) / static_cast<double>(rows);
        row[i] = std::round(share * total);
      }
      row.back() = total;
      std::ranges::sort(row);
    }
  }

  void columns(const Arrays& earlier) {
    const int64_t bound = init_.numbers[0].integer(scope_);
    const auto found = earlier.find(init_.offsets);
    if (found == earlier.end())
      reject(init_.where, "'{}' needs an 'init', to be the offsets of '{}'", init_.offsets, tensor_.name);
    const std::vector<double> offsets = found->second.values(0, found->second.count());
    const auto is_whole = [](double offset) { return offset == std::floor(offset); };
    if (offsets.empty() || offsets[0] != 0 || offsets.back() != static_cast<double>(tensor_.count()) ||
        !std::ranges::all_of(offsets, is_whole) || !std::ranges::is_sorted(offsets)) {
      reject(init_.where, "'{}' must rise from 0 to {}, the size of '{}'", init_.offsets, tensor_.count(),
             tensor_.name);
    }
    if (bound < 1 && tensor_.count() > 0) reject(init_.where, "'{}' cannot index {} columns", tensor_.name, bound);
    require_holds(static_cast<double>(bound - 1));
    for (size_t row = 0; row + 1 < offsets.size(); ++row) {
      draw_distinct(static_cast<int64_t>(offsets[row]), static_cast<int64_t>(offsets[row + 1] - offsets[row]), bound,
                    true);
    }
  }

  void table() {
    const Shape& own = init_.table_shape;
    if (own.size() > tensor_.shape.size() || !std::equal(own.rbegin(), own.rend(), tensor_.shape.rbegin())) {
      reject(init_.where, "the values have the shape {}, and that of '{}' does not end so: it is {}", to_string(own),
             tensor_.name, to_string(tensor_.shape));
    }
    for (size_t i = 0; i < values_.size(); ++i) {
      values_[i] = i < init_.numbers.size() ? init_.numbers[i].number(scope_) : values_[i - init_.numbers.size()];
      if (!is_floating(tensor_.dtype) && exceeds_double(tensor_.dtype) &&
          std::abs(values_[i]) >= first_inexact_integer) {
        reject(init_.where, "the values of '{}' must be below 2^53; give larger ones in a file", tensor_.name);
      }
      require_holds(values_[i]);
    }
  }

  [[nodiscard]] Array array() const {
    return tabulate(tensor_.dtype, tensor_.shape, [&](int64_t position) { return values_[position]; });
  }

 private:
  [[nodiscard]] int64_t row_length() const { return tensor_.shape.empty() ? 1 : tensor_.shape.back(); }

  void require_holds(double value) const {
    const bool is_index = init_.kind != InitSpec::Kind::values;
    const bool would_round =
        is_index && is_floating(tensor_.dtype) && value > std::ldexp(2, info_of(tensor_.dtype).format.fraction_bits);
    if (values_.empty() || (holds(tensor_.dtype, value) && !would_round)) return;
    reject(init_.where, "'{}' is {}, which cannot hold {}", tensor_.name, name_of(tensor_.dtype), value);
  }

  void draw_distinct(int64_t first, int64_t count, int64_t bound, bool sorts) {
    Shuffle shuffle(bound, stream_ + first);
    const std::span row = std::span(values_).subspan(first, count);
    for (double& value : row) value = static_cast<double>(shuffle.next());
    if (sorts) std::ranges::sort(row);
  }

  const Tensor& tensor_;
  const InitSpec& init_;
  const Scope& scope_;
  uint64_t stream_;
  std::vector<double> values_;
};

}  // namespace

Array generate_structured(const Tensor& tensor, const InitSpec& init, const Scope& scope, uint64_t seed,
                          const Variation& variation, const Arrays& earlier) {
  StructuredInput input(tensor, init, scope, seed);
  if (init.kind == InitSpec::Kind::permutation) input.permutations();
  if (init.kind == InitSpec::Kind::csr_offsets) input.offsets(!variation.pattern.empty());
  if (init.kind == InitSpec::Kind::csr_indices) input.columns(earlier);
  if (init.kind == InitSpec::Kind::values) input.table();
  return input.array();
}

}  // namespace kiln
