// Complex values and Fourier transforms. A complex tensor is the view of its real parts, with a mark; each imaginary
// part lies just after its real one.
#include <cmath>

#include "base/text.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

/// With a last axis for the two parts.
View as_pairs(View view) {
  view.shape.push_back(2);
  view.strides.push_back(1);
  return view;
}

Datum from_pairs(const View& pairs) {
  require(!pairs.shape.empty() && pairs.shape.back() == 2 && pairs.strides.back() == 1,
          "the last axis needs two entries that lie together");
  require(pairs.dtype == DType::f32 || pairs.dtype == DType::f64, "complex values are made of f32 or f64, not of {}",
          name_of(pairs.dtype));
  Datum result = without_axis(pairs, pairs.shape.size() - 1);
  result.is_complex = true;
  return result;
}

Datum real_part(const Datum& value) { return value.is_complex ? value.view : value; }

Datum imaginary_part(const Datum& value) {
  if (!value.is_complex) return 0;
  View view = value.view;
  ++view.offset;
  return view;
}

/// The parts of the operands are a + b i, c + d i.
std::vector<Datum> parts_of(const TensorCall& call) {
  std::vector<Datum> parts;
  for (const Datum& operand : call.arguments.items)
    parts.insert(parts.end(), {real_part(operand), imaginary_part(operand)});
  return parts;
}

Datum map_complex(Recorder& recorder, std::string_view real, std::string_view imaginary, std::vector<Datum> parts) {
  Shape shape = broadcast_shape(parts);
  const DType dtype = floating_dtype(promoted_dtype(parts));
  for (Datum& part : parts) part = part.is_tensor() ? with_axis_inserted(part.view, part.view.shape.size()) : part;
  shape.push_back(2);
  const auto which = static_cast<char>('a' + parts.size());
  parts.emplace_back(index_operand({2}, {1}));
  return from_pairs(
      mapped(recorder, dtype, shape, kiln::format("{}_int == 0 ? {} : {}", which, real, imaginary), parts));
}

TensorOperation complex_row(std::string_view names, size_t operands, std::string_view real,
                            std::string_view imaginary) {
  return {names, operands, [=](const TensorCall& call) {
            require(call.arguments.items.size() == operands, "it takes {}",
                    count_of(static_cast<int64_t>(operands), "argument"));
            return map_complex(call.recorder, real, imaginary, parts_of(call));
          }};
}

/// The row of an operation that does the same to both parts, and whose other arguments hold for each.
TensorOperation linear_row(std::string_view name, size_t most_arguments) {
  return {name, most_arguments, [=](const TensorCall& call) {
            const auto on_part = [&](Datum (*part)(const Datum&)) {
              std::vector<Datum> arguments = call.arguments.items;
              for (Datum& item : arguments[0].items) {
                if (!item.is_complex) fail(Status::unsupported, {}, "all of the tensors must be complex, or none");
                item = part(item);
              }
              if (arguments[0].is_complex) arguments[0] = part(arguments[0]);
              require(std::ranges::none_of(arguments, &Datum::is_complex), "only its first argument may be complex");
              return call.run(name, arguments);
            };
            return map_complex(call.recorder, "a", "b", {on_part(real_part), on_part(imaginary_part)});
          }};
}

/// The row of one that only gives another view.
TensorOperation view_row(std::string_view name, size_t most_arguments) {
  return {name, most_arguments, [=](const TensorCall& call) {
            std::vector<Datum> arguments = call.arguments.items;
            arguments[0].is_complex = false;
            Datum result = call.run(name, arguments);
            if (result.view.tensor != call[0].view.tensor) return linear_row(name, most_arguments).record(call);
            result.is_complex = true;
            return result;
          }};
}

Datum multiply_complex(const TensorCall& call) {
  const std::vector<Datum> parts = parts_of(call);
  const auto product = [&](size_t i, size_t j) {
    return parts.at(i).is_tensor() && parts.at(j).is_tensor() ? call.run("matmul", {parts[i], parts[j]}) : 0;
  };
  return map_complex(call.recorder, "a - b", "c + d", {product(0, 2), product(1, 3), product(0, 3), product(1, 2)});
}

/// A dense copy whose axis 0 from the end has this extent, cut short or padded with zeros. `trailing` axes follow it.
View resized(const TensorCall& call, const View& view, int64_t extent, size_t trailing) {
  std::vector<Datum> padding(2 * trailing + 1, 0);
  padding.emplace_back(extent - view.shape[view.shape.size() - 1 - trailing]);
  return call.run("constant_pad_nd", {view, Datum::list(padding)}).view;
}

Datum transform_axis(const TensorCall& call, Datum signal, Fft::Kind kind, const Datum& size, int64_t given_axis,
                     const Datum& norm) {
  using enum Fft::Kind;
  Recorder& recorder = call.recorder;
  require(kind != from_real || !signal.is_complex, "it needs real values");
  if (!signal.is_complex)
    signal = is_floating(signal.tensor().dtype) ? signal.view : dense_as(recorder, signal.view, DType::f32);
  if (kind != from_real && !signal.is_complex) signal = map_complex(recorder, "a", "0", {signal});
  if (is_narrow_float(signal.view.dtype))
    fail(Status::unsupported, {}, "it takes f32 and f64, not {}", name_of(signal.view.dtype));
  const auto axis = static_cast<int64_t>(axis_of(signal.view, given_axis));
  const View rows = with_axes_swapped(signal.view, axis, -1);
  const int64_t length = size.integer_or(-1) != -1 ? size.integer()
                         : kind == to_real         ? 2 * (rows.shape.back() - 1)
                                                   : rows.shape.back();
  require(length > 0, "there is no transform of length {}", length);

  // Always a copy, since cuFFT may overwrite what it reads, and needs it aligned.
  View from = kind == from_real ? resized(call, rows, length, 0)
                                : resized(call, as_pairs(rows), kind == to_real ? length / 2 + 1 : length, 1);
  Shape shape = rows.shape;
  shape.back() = kind == from_real ? length / 2 + 1 : length;
  const int64_t batch = element_count(shape) / shape.back();
  if (kind != to_real) shape.push_back(2);
  View to = recorder.allocate(from.dtype, shape);
  recorder.will_write(to);
  if (batch > 0) recorder.emit(Fft{from.dtype, batch, length, kind, from, to});

  const std::string name = norm ? norm.string() : "backward";
  require(name == "backward" || name == "forward" || name == "ortho", "the norm is 'backward', 'forward' or 'ortho'");
  if (name != (kind == to_real || kind == inverse ? "forward" : "backward")) {
    to = mapped(recorder, to.dtype, shape, "a * b", {to, std::pow(length, name == "ortho" ? -0.5 : -1)});
  }
  Datum result = kind == to_real ? Datum(to) : from_pairs(to);
  result.view = with_axes_swapped(result.view, axis, -1);
  return result;
}

TensorOperation transform_row(std::string_view name, Fft::Kind kind) {
  return {name, 4, [=](const TensorCall& call) {
            return transform_axis(call, call[0], kind, call[1], call[2].integer_or(-1), call[3]);
          }};
}

/// Along several axes, which by default are the last `usual`, or all if that is 0. Only the last is the real one.
TensorOperation transforms_row(std::string_view name, Fft::Kind kind, size_t usual) {
  return {name, 4, [=](const TensorCall& call) {
            using enum Fft::Kind;
            const Shape sizes = call[1].integers();
            Shape axes = call[2].integers();
            const size_t count = !axes.empty()    ? axes.size()
                                 : usual > 0      ? usual
                                 : !sizes.empty() ? sizes.size()
                                                  : call[0].view.shape.size();
            while (axes.size() < count) axes.push_back(static_cast<int64_t>(axes.size() - count));
            require(count > 0 && (sizes.empty() || sizes.size() == count), "{} sizes do not suit {} axes", sizes.size(),
                    count);
            Datum signal = call[0];
            for (size_t step = 0; step < count; ++step) {
              const size_t i = kind == from_real ? count - 1 - step : step;
              const Fft::Kind own = i + 1 == count ? kind : kind == from_real || kind == forward ? forward : inverse;
              signal = transform_axis(call, signal, own, sizes.empty() ? Datum{} : sizes[i], axes[i], call[3]);
            }
            return signal;
          }};
}

}  // namespace

void assign_complex(Recorder& recorder, const Datum& to, const Datum& from) {
  assign(recorder, as_pairs(to.view),
         as_pairs(map_complex(recorder, "a", "b", {real_part(from), imaginary_part(from)}).view));
}

TensorOperations fourier_operations() {
  using enum Fft::Kind;
  using Call = const TensorCall&;
  const auto need_complex = [](Call call) { return require(call[0].is_complex, "the tensor is not complex"), call[0]; };
  return {
      transform_row("fft_fft", forward),
      transform_row("fft_ifft", inverse),
      transform_row("fft_rfft", from_real),
      transform_row("fft_irfft", to_real),
      transforms_row("fft_fft2", forward, 2),
      transforms_row("fft_ifft2", inverse, 2),
      transforms_row("fft_rfft2", from_real, 2),
      transforms_row("fft_irfft2", to_real, 2),
      transforms_row("fft_fftn", forward, 0),
      transforms_row("fft_ifftn", inverse, 0),
      transforms_row("fft_rfftn", from_real, 0),
      transforms_row("fft_irfftn", to_real, 0),
      complex_row("complex", 2, "a", "c"),
      complex_row("polar", 2, "a * cos(c)", "a * sin(c)"),
      {"view_as_complex", 1, [](Call call) { return from_pairs(call.self()); }},
      {"view_as_real", 1, [=](Call call) { return as_pairs(need_complex(call).view); }},
      {"real", 1, [](Call call) { return real_part(call[0]); }},
      {"imag", 1, [=](Call call) { return imaginary_part(need_complex(call)); }},
      {"conj conj_physical", 1,
       [](Call call) { return call[0].is_complex ? map_complex(call.recorder, "a", "-b", parts_of(call)) : call[0]; }},
      {"angle", 1, [](Call call) { return call.run("atan2", {imaginary_part(call[0]), real_part(call[0])}); }},
  };
}

TensorOperations complex_operations() {
  using Call = const TensorCall&;
  TensorOperations operations = fourier_operations();
  operations.insert(operations.end(),
                    {
                        complex_row("add", 2, "a + c", "b + d"),
                        complex_row("sub", 2, "a - c", "b - d"),
                        complex_row("mul", 2, "a * c - b * d", "a * d + b * c"),
                        complex_row("div", 2, "(a * c + b * d) / (c * c + d * d)", "(b * c - a * d) / (c * c + d * d)"),
                        complex_row("neg", 1, "-a", "-b"),
                        complex_row("exp", 1, "exp(a) * cos(b)", "exp(a) * sin(b)"),
                        complex_row("clone contiguous", 1, "a", "b"),
                        {"abs", 1, [](Call call) { return mapped(call.recorder, "hypot(a, b)", parts_of(call)); }},
                        {"copy", 3, [](Call call) { return call[1]; }},
                        {"matmul mm bmm", 2, multiply_complex},
                    });
  for (const std::string_view name : split("sum mean cumsum flip roll cat stack index_select gather repeat", ' '))
    operations.push_back(linear_row(name, 4));
  for (const std::string_view name : split("view reshape flatten unflatten transpose t mT permute movedim squeeze "
                                           "unsqueeze expand slice narrow select index",
                                           ' ')) {
    operations.push_back(view_row(name, 5));
  }
  return operations;
}

}  // namespace kiln
