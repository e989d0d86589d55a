#include "verify/diagnosis/alterations.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "verify/diagnosis/mismatch.hpp"

namespace kiln {
namespace {

/// A last axis up to this long is taken for the components of a vector.
constexpr int64_t most_components = 4;

class AlterationList {
 public:
  void add_scalar(const ScalarValues& scalar) {
    const auto& [name, value, usual] = scalar;
    std::vector<double> tried{value};
    const auto add = [&](const char* kind, double other, const std::string& text) {
      if (!std::isfinite(static_cast<float>(other)) || std::ranges::count(tried, other) > 0) return;
      tried.push_back(other);
      all.push_back({kind, kiln::format("{} {}", scalar.name, text), {}, Named<double>{scalar.name, other}});
    };
    add("scalar_ignored", 1, "ignored, as if it were 1");
    add("scalar_ignored", 0, "ignored, as if it were 0");
    add("scalar_ignored", usual, kiln::format("ignored, as if it were always its default, {:g}", usual));
    add("scalar_altered", -value, "negated");
    add("scalar_altered", value * value, "squared");
    add("scalar_altered", std::sqrt(value), "replaced by its square root");
    add("scalar_altered", 1 / value, "replaced by its reciprocal");
    if (value != 0)
      all.push_back(
          {"scalar_altered", kiln::format("{} as {}", name, unknown_number), {}, Named<double>{name, value}, value});
  }

  void add_whole(const std::string& name, const Shape& shape) {
    if (shape.size() >= 2 && shape.back() > 1 && shape.end()[-2] > 1) {
      const int64_t rows = shape.end()[-2];
      const int64_t columns = shape.back();
      const auto transposed = [rows, columns](const Array& array, int64_t at) {
        const int64_t within = at % (rows * columns);
        return array.at(at - within + within % columns * rows + within / columns);
      };
      add("input_transposed", name, rows == columns ? " transposed" : " read in column-major order", transposed);
    }
    if (shape.size() >= 3) {
      Shape swapped(shape.size());
      std::iota(swapped.begin(), swapped.end(), 0);
      Shape plain = swapped;
      std::swap(swapped[0], swapped[1]);
      add_layout(name, shape, swapped);
      for (const int64_t channels : {0, 1}) {
        Shape order = plain;
        std::rotate(order.begin() + channels, order.begin() + channels + 1, order.end());
        add_layout(name, shape, order);
      }
      std::swap(plain[1], plain[2]);
      if (shape.size() > 3) add_layout(name, shape, plain);
    }
    if (const int64_t width = shape.empty() ? 1 : shape.back(); width % 2 == 0 && width > most_components) {
      add("input_reordered", name, "'s two halves swapped along its last axis",
          [=](const Array& array, int64_t at) { return array.at(at - at % width + (at + width / 2) % width); });
      add("input_reordered", name, "'s last axis read as adjacent pairs, and not as two halves",
          [=](const Array& array, int64_t at) {
            return array.at(at - at % width + at % (width / 2) * 2 + at % width / (width / 2));
          });
    }
    // The last axis, the last two and so on, as a filter's are; then each of the others alone.
    for (size_t first = shape.size(); first-- > 0;) add_flip(name, shape, first, shape.size());
    for (size_t axis = 0; axis + 1 < shape.size(); ++axis) add_flip(name, shape, axis, axis + 1);
    const auto scale = [=](Arrays& inputs, double factor) {
      const Array original = inputs.at(name);
      inputs.at(name) = tabulate(DType::f64, shape, [&](int64_t at) { return factor * original.at(at); });
    };
    all.push_back(
        {"input_scaled", kiln::format("{} times {}, as if a scale were wrong", name, unknown_number), scale, {}, 1});
    add("input_negated", name, " negated", [](const Array& array, int64_t at) { return -array.at(at); });
    add("input_ignored", name, " ignored, as if it were 0", [](const Array&, int64_t) { return 0.0; });
    add("input_ignored", name, " ignored, as if it were 1", [](const Array&, int64_t) { return 1.0; });
    if (shape.size() >= 2 && shape[0] > 1) {
      add("input_repeated", name, " read from its first entry for all entries",
          [](const Array& array, int64_t at) { return array.at(at % (array.count() / array.shape[0])); });
    }
  }

  void add_components(const std::string& name, int64_t width) {
    constexpr std::array<const char*, most_components> ordinals{"first", "second", "third", "fourth"};
    for (int64_t i = 0; i < width; ++i) {
      add("input_negated", name, kiln::format("'s {} component negated", ordinals.at(i)),
          [=](const Array& array, int64_t at) { return at % width == i ? -array.at(at) : array.at(at); });
    }
    Shape order(width);
    std::iota(order.begin(), order.end(), 0);
    while (std::ranges::next_permutation(order).found) {
      add("input_reordered", name, "'s components read in the order " + to_string(order),
          [=](const Array& array, int64_t at) { return array.at(at - at % width + order[at % width]); });
    }
  }

  void add_roundings(const std::string& name, DType dtype) {
    for (const DType narrow : {DType::f16, DType::bf16}) {
      const auto round = [=](Arrays& inputs, double) { inputs.at(name) = inputs.at(name).as(narrow); };
      if (size_of(dtype) > size_of(narrow))
        all.push_back({"input_rounded", kiln::format("{} rounded to {}", name, name_of(narrow)), round});
    }
  }

  void add_swap(const std::string& one, const std::string& other) {
    all.push_back({"inputs_swapped", kiln::format("{} and {} swapped", one, other),
                   [=](Arrays& inputs, double) { std::swap(inputs.at(one), inputs.at(other)); }});
  }

  std::vector<Alteration> all;

 private:
  void add_layout(const std::string& name, const Shape& shape, const Shape& order) {
    add("input_transposed", name, " read as if its axes were stored in the order " + to_string(order),
        [=](const Array& array, int64_t at) { return array.at(position_in(at, shape, order)); });
  }

  void add_flip(const std::string& name, const Shape& shape, size_t first, size_t end) {
    if (shape[first] == 1) return;
    const int64_t stride = dense_strides(shape)[end - 1];
    const int64_t length = dense_strides(shape)[first] * shape[first] / stride;
    const std::string axes =
        end - first == 1 ? kiln::format("axis {}", first) : kiln::format("its last {} axes", end - first);
    add("input_flipped", name, " flipped along " + axes, [=](const Array& array, int64_t at) {
      return array.at(at + (length - 1 - 2 * (at / stride % length)) * stride);
    });
  }

  void add(const char* kind, const std::string& name, const std::string& how,
           const std::function<double(const Array&, int64_t)>& element) {
    const auto change = [=](Arrays& inputs, double) {
      const Array original = inputs.at(name);
      inputs.at(name) = tabulate(original.dtype, original.shape, [&](int64_t at) { return element(original, at); });
    };
    all.push_back({kind, name + how, change});
  }
};

}  // namespace

std::vector<Alteration> list_alterations(const Arrays& inputs, const std::vector<ScalarValues>& scalars) {
  Arrays floats = inputs;
  std::erase_if(floats,
                [](const auto& input) { return !is_floating(input.second.dtype) || input.second.count() == 0; });
  AlterationList list;
  for (const ScalarValues& scalar : scalars) list.add_scalar(scalar);
  for (const auto& [name, array] : floats) list.add_whole(name, array.shape);
  for (const auto& [name, array] : floats) list.add_roundings(name, array.dtype);
  for (const auto& [name, array] : floats) {
    for (const auto& [other, twin] : floats) {
      if (name < other && array.shape == twin.shape) list.add_swap(name, other);
    }
  }
  for (const auto& [name, array] : floats) {
    const int64_t width = array.shape.empty() ? 1 : array.shape.back();
    if (width > 1 && width <= most_components) list.add_components(name, width);
  }
  return std::move(list.all);
}

}  // namespace kiln
