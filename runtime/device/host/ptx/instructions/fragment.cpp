#include "device/host/ptx/instructions/fragment.hpp"

#include <cstring>

#include "base/text.hpp"

namespace kiln::ptx {
namespace {

constexpr uint32_t tile_rows = 8;
constexpr uint32_t lanes_per_row = 4;
constexpr uint32_t longest_side = 256;

float cut_to_float(double value) {
  constexpr uint64_t kept = ~uint64_t{0} << (52 - 23);
  return static_cast<float>(std::bit_cast<double>(std::bit_cast<uint64_t>(value) & kept));
}

uint32_t to_integer_word(double value, bool saturates) {
  return static_cast<uint32_t>(
      static_cast<int64_t>(saturates ? std::clamp<double>(value, INT32_MIN, INT32_MAX) : value));
}

KILN_VECTORISED void widen_16_bits(bool is_half, const uint32_t* words, uint32_t shift, size_t count, double* values) {
  KILN_INDEPENDENT_ITERATIONS
  for (size_t i = 0; i < count; ++i) {
    values[i] = is_half ? widen_half(words[i] >> shift) : std::bit_cast<float>(words[i] >> shift << 16);
  }
}

KILN_VECTORISED void add_products(const MatrixShape shape, const double* a, const double* b, double* sums) {
  // N is a multiple of 8.
  constexpr size_t width = 8;
  for (size_t row = 0; row < shape.m; ++row) {
    for (size_t k = 0; k < shape.k; ++k) {
      const double factor = a[row * shape.k + k];
      for (size_t first = 0; first < shape.n; first += width) {
        double* const to = sums + row * shape.n + first;
        const double* const from = b + k * shape.n + first;
        KILN_INDEPENDENT_ITERATIONS
        for (size_t i = 0; i < width; ++i) to[i] = std::fma(factor, from[i], to[i]);
      }
    }
  }
}

}  // namespace

MatrixShape take_shape(Decoder& d) {
  for (const std::string_view modifier : d.statement().modifiers) {
    const size_t n = modifier.find('n');
    const size_t k = modifier.find('k');
    if (!modifier.starts_with('m') || n >= k || k == std::string_view::npos) continue;
    const auto side = [&](size_t after, size_t end) {
      const int64_t value = parse_integer(modifier.substr(after + 1, end - after - 1)).value_or(0);
      if (value < 1 || value > longest_side) d.refuse();
      return static_cast<uint32_t>(value);
    };
    const MatrixShape shape{side(0, n), side(n, k), side(k, modifier.size())};
    if (shape.m % tile_rows == 0 && shape.n % tile_rows == 0 && d.take(modifier)) return shape;
  }
  d.refuse();
}

Fragment::Fragment(Decoder& d, Role its_role, const MatrixShape& shape, const Type& its_type,
                   std::vector<Slot> registers)
    : role(its_role),
      type(its_type),
      slots(std::move(registers)),
      rows(role == Role::b ? shape.n : shape.m),
      columns(role == Role::sums ? shape.n : shape.k) {
  const uint32_t per_register = std::max(32 / type.bits, 1U);
  run_ = role == Role::sums ? 2 : per_register;
  const uint32_t down = rows / tile_rows;
  const uint32_t across = columns / (lanes_per_row * run_);
  const size_t count = slots.size() * per_register;
  if (across == 0 || type.bits < 4 || count * warp_size < rows * columns || (role == Role::sums && type.bits < 16))
    d.refuse();
  for (uint32_t i = 0; i < count; ++i) {
    // wmma has more registers for halves than they fill, and repeats itself in those.
    const uint32_t tile = i / run_ % (down * across);
    const uint32_t row = role == Role::b ? tile / across : tile % down;
    const uint32_t column = role == Role::b ? tile % across : tile / down;
    elements_.push_back({slots[i / per_register], i % per_register * type.bits, row * tile_rows,
                         column * lanes_per_row * run_ + i % run_});
  }
}

void Fragment::gather(const Warp& warp, Matrix& matrix) const {
  matrix.resize(size_t{rows} * columns);
  const size_t row_step = role == Role::b ? 1 : columns;
  const size_t column_step = role == Role::b ? rows : 1;
  for (const Element& element : std::span(elements_).first(matrix.size() / warp_size)) {
    std::array<double, warp_size> values;
    if (type.bits == 64) {
      std::memcpy(values.data(), warp.wide[element.slot].data(), sizeof values);
    } else {
      widen_words(type, warp.narrow[element.slot].data(), element.shift, warp_size, values.data());
    }
    double* const corner = &matrix[element.row * row_step + element.column * column_step];
    for (size_t lane = 0; lane < warp_size; ++lane)
      corner[lane / 4 * row_step + lane % 4 * run_ * column_step] = values[lane];
  }
}

void Fragment::scatter(Warp& warp, const Matrix& matrix, bool saturates) const {
  const auto set_each = [&](const auto& set) {
    for_each([&](Slot slot, uint32_t lane, uint32_t shift, size_t row, size_t column) {
      set(slot, lane, shift, matrix[row * columns + column]);
    });
  };
  if (type.bits == 64) {
    set_each([&](Slot slot, uint32_t lane, uint32_t, double sum) { warp.wide[slot][lane] = to_word(sum); });
  } else if (type.bits == 16) {
    set_each([&](Slot slot, uint32_t lane, uint32_t shift, double sum) {
      uint32_t& word = warp.narrow[slot][lane];
      word = (shift == 0 ? 0 : word) | type.format.narrow(sum) << shift;
    });
  } else if (type.is_float()) {
    set_each(
        [&](Slot slot, uint32_t lane, uint32_t, double sum) { warp.narrow[slot][lane] = to_word(cut_to_float(sum)); });
  } else {
    set_each([&](Slot slot, uint32_t lane, uint32_t, double sum) {
      warp.narrow[slot][lane] = to_integer_word(sum, saturates);
    });
  }
}

void widen_words(const Type& type, const uint32_t* words, uint32_t shift, size_t count, double* values) {
  if (type.is_float() && type.bits == 16) return widen_16_bits(type.name == "f16", words, shift, count, values);
  if (type.is_float() && type.bits == 32) {
    const uint32_t kept = ~0U << type.format.unused_bits;
    for (size_t i = 0; i < count; ++i) values[i] = std::bit_cast<float>(words[i] & kept);
    return;
  }
  for (size_t i = 0; i < count; ++i) values[i] = type.widen(words[i] >> shift);
}

void multiply_add(const MatrixShape& shape, const Matrix& a, const Matrix& b, Matrix& sums) {
  add_products(shape, a.data(), b.data(), sums.data());
}

}  // namespace kiln::ptx
