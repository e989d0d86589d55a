// Convolutions and pooling, which both go over a window at each place of an image.
#include <numeric>
#include <utility>

#include "base/text.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/matrices.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

/// A value for each spatial axis. One value stands for all, and none for `absent`.
Shape for_each_axis(const Datum& given, size_t rank, int64_t least, const Shape& absent = {}) {
  Shape values = given.integers();
  if (values.empty()) values = absent;
  if (values.size() <= 1) values.resize(rank, values.empty() ? least : values[0]);
  require(values.size() == rank && std::ranges::min(values) >= least && std::ranges::max(values) <= INT32_MAX,
          "{} does not suit {} spatial axes", to_string(values), rank);
  return values;
}

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Window {
  Shape size, stride, padding, dilation;
  Shape places;  ///< of the window along each axis, which are the result's extents

  [[nodiscard]] size_t rank() const { return size.size(); }
  [[nodiscard]] int64_t reach(size_t axis) const { return dilation[axis] * (size[axis] - 1) + 1; }

  /// Sets `places`. `extra` is more padding at the end of each axis.
  void fit(const Shape& shape, const Shape& extra, bool rounds_up = false) {
    for (size_t axis = 0; axis < rank(); ++axis) {
      const int64_t extent = shape[shape.size() - rank() + axis];
      const int64_t room = extent + 2 * padding[axis] + extra[axis] - reach(axis) + (rounds_up ? stride[axis] - 1 : 0);
      require(room >= 0, "the window does not fit the input {}", to_string(shape));
      places.push_back(room / stride[axis] + 1);
      if (rounds_up && (places[axis] - 1) * stride[axis] >= extent + padding[axis]) --places[axis];
    }
  }
};

/// An image as its leading axes, then the window's, then the places'. The operands start with the image.
struct Taps {
  Shape shape;
  std::vector<Datum> operands;
  std::string is_inside = "true";  ///< a formula
  static constexpr std::string_view element = "C(kiln::load(a_ptr[b_int]))";

  Taps(const View& image, const Window& window) {
    const size_t leading = image.shape.size() - window.rank();
    shape = joined(joined({image.shape.begin(), image.shape.begin() + static_cast<ptrdiff_t>(leading)}, window.size),
                   window.places);
    View base{image.tensor, image.dtype, image.offset, shape, image.strides};
    base.strides.resize(shape.size());
    int64_t shift = 0;
    operands.resize(2);
    for (size_t axis = 0; axis < window.rank(); ++axis) {
      const size_t tap = leading + axis;
      const size_t place = tap + window.rank();
      View index = index_operand(shape, Shape(shape.size()), -window.padding[axis]);
      index.strides[tap] = window.dilation[axis];
      index.strides[place] = window.stride[axis];
      for (const size_t own : {tap, place}) base.strides[own] = index.strides[own] * image.strides[tap];
      shift += index.offset * image.strides[tap];
      const char letter = add(index);
      is_inside += kiln::format(" && unsigned({}_int) < unsigned({}_int)", letter, add(image.shape[tap]));
      require(image.shape[tap] <= INT32_MAX, "the image is too large");
    }
    operands[0] = base;
    operands[1] = shift;
  }

  /// Gives the operand's letter.
  char add(const Datum& operand) {
    operands.push_back(operand);
    return static_cast<char>('a' + operands.size() - 1);
  }

  [[nodiscard]] std::string element_or(std::string_view outside) const {
    return kiln::format("({} ? {} : C({}))", is_inside, element, outside);
  }

  /// Reduces these axes away.
  [[nodiscard]] View reduce(Recorder& recorder, size_t first, size_t count, const std::vector<Pass>& passes,
                            std::string_view formula = "x") const {
    Shape kept = shape;
    std::vector<bool> is_reduced(shape.size());
    for (size_t axis = first; axis < first + count; ++axis) kept[axis] = 1, is_reduced[axis] = true;
    View out = recorder.allocate(operands[0].view.dtype, kept);
    reduce_into(recorder, out, is_reduced, passes, formula, operands, out.dtype);
    for (size_t i = 0; i < count; ++i) out = without_axis(out, first);
    return out;
  }
};

/// The image is [batch, group, 1, channel, ...] and the weight [group, channel out, channel, ...], which is dense.
View convolve_groups(Recorder& recorder, const View& image, const View& weight, const Window& window) {
  const int64_t batch = image.shape[0];
  const int64_t groups = weight.shape[0];
  const int64_t channels_out = weight.shape[1];
  const int64_t depth = element_count({weight.shape.begin() + 2, weight.shape.end()});
  // With so few sums for each window, laying the windows out would cost more than the products.
  if (channels_out <= 2) {
    View spread = image;
    spread.shape[2] = channels_out;
    spread.strides[2] = 0;
    Taps taps(spread, window);
    const char factor = taps.add(reshaped(recorder, weight, joined(weight.shape, Shape(window.rank(), 1))));
    return taps.reduce(recorder, 3, window.rank() + 1,
                       {{'x', sum_reduction, kiln::format("{} * {}", taps.element_or("0"), factor)}});
  }

  const int64_t places = element_count(window.places);
  const View out = recorder.allocate(image.dtype, {batch, groups, channels_out, places});
  const View filters = reshaped(recorder, weight, {groups, channels_out, depth});
  const Shape ones(window.rank(), 1);
  if (window.size == ones && window.stride == ones &&
      Shape(image.shape.begin() + 4, image.shape.end()) == window.places) {
    multiply_into(recorder, out, filters, reshaped(recorder, image, {batch, groups, depth, places}), 1, 0);
    return out;
  }
  // Each window becomes a column of a matrix, for as many images at a time as fit this room.
  constexpr int64_t most_bytes = int64_t{2} << 30;
  const int64_t at_once =
      std::max<int64_t>(most_bytes / std::max<int64_t>(byte_count(image.dtype, {groups, depth, places}), 1), 1);
  const View room = recorder.allocate(image.dtype, {std::min(at_once, batch), groups, depth, places});
  for (int64_t first = 0; first < batch; first += at_once) {
    const int64_t count = std::min(at_once, batch - first);
    const View columns = narrowed(room, 0, 0, count);
    const Taps taps(narrowed(image, 0, first, count), window);
    map_into(recorder, reshaped(recorder, columns, taps.shape), taps.element_or("0"), taps.operands, image.dtype);
    multiply_into(recorder, narrowed(out, 0, first, count), filters, columns, 1, 0);
  }
  return out;
}

/// The image with `stride - 1` zeros between its entries.
View spread_out(Recorder& recorder, const View& image, const Shape& stride) {
  if (stride == Shape(stride.size(), 1)) return image;
  Shape shape = image.shape;
  for (size_t axis = 0; axis < stride.size(); ++axis) shape[axis + 2] = (shape[axis + 2] - 1) * stride[axis] + 1;
  const View spread = recorder.allocate(image.dtype, shape);
  assign(recorder, spread, 0);
  View entries = spread;
  entries.shape = image.shape;
  for (size_t axis = 0; axis < stride.size(); ++axis) entries.strides[axis + 2] *= stride[axis];
  assign(recorder, entries, image);
  return spread;
}

struct ConvolutionArguments {
  Datum stride, padding, dilation, output_padding, groups;
  bool is_transposed;
};

Datum convolve(const TensorCall& call, const ConvolutionArguments& given) {
  Recorder& recorder = call.recorder;
  View weight = call[1].tensor();
  const bool has_batch = call.self().shape.size() == weight.shape.size();
  View x = has_batch ? call.self() : with_axis_inserted(call.self(), 0);
  const int64_t groups = given.groups.integer_or(1);
  require(x.shape.size() == weight.shape.size() && x.shape.size() >= 3 && x.shape.size() <= 5 && groups > 0 &&
              weight.shape[0] % groups == 0 && x.shape[1] % groups == 0 &&
              (given.is_transposed ? x.shape[1] == weight.shape[0] : x.shape[1] / groups == weight.shape[1]),
          "a weight of shape {} in {} does not suit the input {}", to_string(weight.shape), count_of(groups, "group"),
          to_string(call.self().shape));
  require(x.dtype == weight.dtype, "the input is {} and the weight {}", name_of(x.dtype), name_of(weight.dtype));
  const size_t rank = x.shape.size() - 2;
  const std::string& named = given.padding.bytes;
  require(named.empty() || named == "valid" || named == "same", "the padding is numbers, 'valid' or 'same'");
  Window window{{weight.shape.begin() + 2, weight.shape.end()},
                for_each_axis(given.stride, rank, 1),
                for_each_axis(named.empty() ? given.padding : Datum{}, rank, 0),
                for_each_axis(given.dilation, rank, 1)};
  Shape extra = for_each_axis(given.is_transposed ? given.output_padding : Datum{}, rank, 0);
  weight = reshaped(recorder, weight, joined({groups, weight.shape[0] / groups, weight.shape[1]}, window.size));
  for (size_t axis = 0; axis < rank; ++axis) {
    if (named == "same")
      window.padding[axis] = (window.reach(axis) - 1) / 2, extra[axis] = (window.reach(axis) - 1) % 2;
    if (!given.is_transposed) continue;
    // It is a plain convolution of the input, spread out, with the filters reversed.
    window.padding[axis] = window.reach(axis) - 1 - window.padding[axis];
    weight = reversed(weight, axis + 3);
  }
  if (given.is_transposed) {
    x = spread_out(recorder, x, std::exchange(window.stride, Shape(rank, 1)));
    weight = with_axes_swapped(weight, 1, 2);
  }
  window.fit(x.shape, extra);
  const View image =
      reshaped(recorder, x, joined({x.shape[0], groups, 1, weight.shape[2]}, {x.shape.begin() + 2, x.shape.end()}));
  const Shape shape = joined({x.shape[0], groups * weight.shape[1]}, window.places);
  View y =
      reshaped(recorder, convolve_groups(recorder, image, dense_as(recorder, weight, weight.dtype), window), shape);
  if (call[2])
    y = mapped(recorder, y.dtype, shape, "a + b",
               {y, reshaped(recorder, call[2].tensor(), joined({shape[1]}, Shape(rank, 1)))});
  return has_batch ? y : without_axis(y, 0);
}

/// It takes the image, the window's size, its stride and the padding.
Window pooling_window(const TensorCall& call, size_t rank, const Datum& dilation, bool rounds_up) {
  const Shape& shape = call.self().shape;
  require(shape.size() == rank + 1 || shape.size() == rank + 2, "the shape {} is no image with {} spatial axes",
          to_string(shape), rank);
  const Shape size = for_each_axis(call[1], rank, 1);
  Window window{size, for_each_axis(call[2], rank, 1, size), for_each_axis(call[3], rank, 0),
                for_each_axis(dilation, rank, 1)};
  window.fit(shape, Shape(rank), rounds_up);
  return window;
}

Datum pool_maximum(const TensorCall& call, size_t rank) {
  const Taps taps(call.self(), pooling_window(call, rank, call[4], call[5].flag()));
  return taps.reduce(call.recorder, call.self().shape.size() - rank, rank,
                     {{'x', max_reduction, taps.element_or(max_reduction.identity)}});
}

Datum pool_mean(const TensorCall& call, size_t rank) {
  const Window window = pooling_window(call, rank, {}, call[4].flag());
  Taps taps(call.self(), window);
  // The padding counts unless the call says otherwise, but what a last window reaches beyond the padding never does.
  std::string counts = call[5].flag(true) ? "true" : taps.is_inside;
  for (size_t axis = 0; axis < rank; ++axis) {
    counts += kiln::format(" && {}_int < {}_int + {}", static_cast<char>('c' + 2 * axis),
                           static_cast<char>('d' + 2 * axis), window.padding[axis]);
  }
  const std::string formula = call[6] ? kiln::format("x / {}", taps.add(call[6])) : "x / y";
  return taps.reduce(call.recorder, call.self().shape.size() - rank, rank,
                     {{'x', sum_reduction, taps.element_or("0")}, {'y', sum_reduction, counts}}, formula);
}

/// One axis at a time. Entry i of n takes the stretch from i / n to (i + 1) / n of the axis, rounded outwards.
Datum pool_adaptively(const TensorCall& call, size_t rank) {
  View view = call.self();
  require(view.shape.size() > rank, "the shape {} is no image with {} spatial axes", to_string(view.shape), rank);
  const Shape extents = for_each_axis(call[1], rank, 1);
  for (size_t i = rank; i-- > 0;) {
    const size_t axis = view.shape.size() - rank + i;
    View base = view;
    base.shape[axis] = extents[i];
    base.strides[axis] = 0;
    view = mapped(call.recorder, i == 0 ? call.self().dtype : real_of(view.dtype), base.shape,
                  "[&](long long first, long long end) { return kiln::fold(C(0), a_ptr, b_int, first, end, [](C u, C "
                  "v) { return u + v; }) / (end - first); }"
                  "(c_int * d_int / e_int, ((c_int + 1) * d_int + e_int - 1) / e_int)",
                  {base, view.strides[axis], index_along(base.shape, axis), view.shape[axis], extents[i]});
  }
  return view;
}

}  // namespace

TensorOperations window_operations() {
  using Call = const TensorCall&;
  const auto of_rank = [](Datum (*pool)(Call, size_t), size_t rank) {
    return [=](Call call) { return pool(call, rank); };
  };
  return {
      {"conv1d conv2d conv3d", 7,
       [](Call call) { return convolve(call, {call[3], call[4], call[5], {}, call[6], false}); }},
      {"conv_transpose1d conv_transpose2d conv_transpose3d", 8,
       [](Call call) { return convolve(call, {call[3], call[4], call[7], call[5], call[6], true}); }},
      {"convolution", 9,
       [](Call call) { return convolve(call, {call[3], call[4], call[5], call[7], call[8], call[6].flag()}); }},
      {"max_pool1d", 6, of_rank(pool_maximum, 1)},
      {"max_pool2d", 6, of_rank(pool_maximum, 2)},
      {"max_pool3d", 6, of_rank(pool_maximum, 3)},
      {"avg_pool1d", 6, of_rank(pool_mean, 1)},
      {"avg_pool2d", 7, of_rank(pool_mean, 2)},
      {"avg_pool3d", 7, of_rank(pool_mean, 3)},
      {"adaptive_avg_pool1d", 2, of_rank(pool_adaptively, 1)},
      {"adaptive_avg_pool2d", 2, of_rank(pool_adaptively, 2)},
      {"adaptive_avg_pool3d", 2, of_rank(pool_adaptively, 3)},
  };
}

}  // namespace kiln
