#include "trace/operations/kernels.hpp"

#include <algorithm>
#include <bit>

#include "base/text.hpp"
#include "os/embedded.hpp"
#include "trace/operations/layout.hpp"

namespace kiln {
namespace {

constexpr size_t no_tensor = SIZE_MAX;
constexpr uint32_t block_threads = 256;
constexpr size_t most_walk_axes = 8;

/// A kernel over some views of one shape, of which the first is written.
class GeneratedKernel {
 public:
  GeneratedKernel(const View& out, const Shape& shape, const std::vector<Datum>& operands, DType dtype)
      : dtype_(real_of(dtype)), views_{broadcast_to(out, shape)} {
    pass(kiln::format("{}* out", cuda_name(out.dtype)), out);
    for (size_t i = 0; i < operands.size(); ++i) add_operand(static_cast<char>('a' + i), operands[i]);
  }

  void pass(const std::string& declaration, decltype(Argument::value) value) {
    parameters_.push_back(declaration);
    arguments_.push_back({declaration, std::move(value)});
  }

  /// Passes a kiln::Walk over these axes, which are given from the slowest to the fastest.
  void pass_walk(std::string_view name, const std::vector<size_t>& axes) {
    Shape extents;
    Shape strides;
    const size_t count = views_.size();
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      const int64_t extent = views_[0].shape[*axis];
      bool continues = !extents.empty();
      for (size_t i = 0; i < count && continues; ++i) {
        continues = views_[i].strides[*axis] == strides[strides.size() - count + i] * extents.back();
      }
      if (continues) extents.back() *= extent;
      if (continues || extent == 1) continue;
      extents.push_back(extent);
      for (const View& view : views_) strides.push_back(view.strides[*axis]);
    }
    if (extents.size() > most_walk_axes) {
      fail(Status::unsupported, {}, "its operands have more than {} axes that cannot be merged", most_walk_axes);
    }
    Shape words{element_count(extents), std::ssize(extents)};
    extents.resize(most_walk_axes);
    strides.resize(most_walk_axes * count);
    for (const Shape* part : {&extents, &strides}) words.insert(words.end(), part->begin(), part->end());
    pass(kiln::format("kiln::Walk<{}> {}", count, name), argument_of_words(words).value);
  }

  /// A lambda that takes the views' offsets, loads the operands and does this.
  [[nodiscard]] std::string with_operands(std::string_view statement) const {
    return kiln::format("[&](const long long* at) {{\n{}    {};\n  }}", loads_, statement);
  }

  void launch(Recorder& recorder, const std::string& body, const Dim3& grid) && {
    KernelSource source{.name = "kiln_operation", .label = recorder.purpose, .options = {"-default-device"}};
    source.interface = {
        kiln::format("#include <tensor_operations/walk.cuh>\nusing C = {};\n"
                     "extern \"C\" __global__ void kiln_operation({}) {{\n  {};\n}}\n",
                     cuda_name(dtype_), join(parameters_), body)};
    source.fragments = {{.text = source.interface[0]}};
    source.where = {embedded_path("kernel_sources/tensor_operations/walk.cuh")};
    recorder.emit(Launch{recorder.intern(std::move(source)), {grid, {block_threads}}, std::move(arguments_)});
  }

 private:
  void add_operand(char name, const Datum& operand) {
    if (operand.is_number()) {
      const bool is_real = operand.kind == Datum::Kind::real;
      pass(kiln::format("{} {}_number", is_real ? "double" : "long long", name),
           is_real ? Value(operand.number()) : Value(operand.integer()));
      loads_ += kiln::format("    const C {0} = C({0}_number);\n", name);
      return;
    }
    const View& view = operand.tensor();
    if (view.tensor == no_tensor) {
      loads_ += kiln::format("    const long long {} = at[{}];\n", name, views_.size());
    } else {
      pass(kiln::format("const {}* {}_data", cuda_name(view.dtype), name), view);
      loads_ += kiln::format("    const C {0} = C(kiln::load({0}_data[at[{1}]]));\n", name, views_.size());
    }
    views_.push_back(broadcast_to(view, views_[0].shape));
  }

  DType dtype_;
  std::vector<View> views_;
  std::vector<std::string> parameters_;
  std::vector<Argument> arguments_;
  std::string loads_;
};

Dim3 grid_over(int64_t points) {
  return {static_cast<uint32_t>(std::min<int64_t>((points - 1) / block_threads + 1, 1 << 20))};
}

bool is_same_view(const View& a, const View& b) {
  return a.tensor == b.tensor && a.dtype == b.dtype && a.offset == b.offset && a.shape == b.shape &&
         a.strides == b.strides;
}

/// The view as one axis, if it fills a stretch of memory in any order.
std::optional<View> as_stretch(const View& view) {
  View sorted{view.tensor, view.dtype, view.offset};
  for (const size_t axis : axes_by_stride(view)) {
    sorted.shape.push_back(view.shape[axis]);
    sorted.strides.push_back(view.strides[axis]);
  }
  return sorted.is_dense() ? view_with_shape(sorted, {element_count(view.shape)}) : std::nullopt;
}

int64_t power_of_two_from(int64_t value) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(value)); }

}  // namespace

const Reduction Reduction::sum{"kiln::Partial<C>{C(x.value + y.value)}", 0};
const Reduction Reduction::product{"kiln::Partial<C>{C(x.value * y.value)}", 1};
const Reduction Reduction::largest{"kiln::first_extreme(x, y, x.value > y.value)"};
const Reduction Reduction::smallest{"kiln::first_extreme(x, y, x.value < y.value)"};
const Reduction Reduction::place_of_largest{largest.combine, {}, true};
const Reduction Reduction::place_of_smallest{smallest.combine, {}, true};

View index_operand(Shape shape, Shape strides) {
  return {no_tensor, DType::i64, 0, std::move(shape), std::move(strides)};
}

Argument argument_of_words(const std::vector<int64_t>& words) {
  const auto bytes = std::as_bytes(std::span(words));
  return {"a shape", ArgumentBytes{{bytes.begin(), bytes.end()}}};
}

void launch_over(Recorder& recorder, KernelSource source, int64_t points, std::vector<Argument> arguments) {
  if (points == 0) return;
  recorder.emit(Launch{recorder.intern(std::move(source)), {grid_over(points), {block_threads}}, std::move(arguments)});
}

void map_into(Recorder& recorder, const View& out, std::string_view formula, std::vector<Datum> operands, DType dtype) {
  for (Datum& operand : operands) {
    // Another part of the result's own tensor might be written before it is read.
    if (!operand.is_tensor() || operand.view.tensor != out.tensor || is_same_view(operand.view, out)) continue;
    operand = mapped(recorder, "a", {operand});
  }
  GeneratedKernel kernel(out, out.shape, operands, dtype);
  if (element_count(out.shape) == 0) return;
  recorder.will_write(out);
  kernel.pass_walk("walk", axes_by_stride(out));
  const std::string visit = kernel.with_operands(kiln::format("kiln::store(out[at[0]], {})", formula));
  std::move(kernel).launch(recorder, kiln::format("kiln::for_each_point(walk, {})", visit),
                           grid_over(element_count(out.shape)));
}

View mapped(Recorder& recorder, std::string_view formula, const std::vector<Datum>& operands) {
  const View out = allocate_like(recorder, promoted_dtype(operands), broadcast_shape(operands), operands);
  map_into(recorder, out, formula, operands, out.dtype);
  return out;
}

void assign(Recorder& recorder, const View& to, const Datum& from) {
  const std::optional<View> stretch = as_stretch(to);
  if (element_count(to.shape) == 0 || (from.is_tensor() && is_same_view(from.view, to))) return;
  if (stretch && from.is_number() && from.bits == 0) {
    const bool stays_known = recorder.is_on_cpu(to) && recorder.contents_of(to.tensor);
    std::string contents = recorder.contents_of(to.tensor).value_or("");
    recorder.will_write(to);
    recorder.emit(Clear{*stretch});
    if (!stays_known) return;
    std::fill_n(contents.begin() + to.byte_offset(), byte_count(to.dtype, to.shape), '\0');
    recorder.set_contents(to.tensor, std::move(contents));
  } else if (stretch && from.is_tensor() && from.view.tensor != to.tensor && from.view.dtype == to.dtype &&
             from.view.shape == to.shape && axes_by_stride(from.view) == axes_by_stride(to) && as_stretch(from.view)) {
    recorder.will_write(to);
    recorder.emit(Copy{*as_stretch(from.view), *stretch});
  } else {
    map_into(recorder, to, "a", {from}, to.dtype);
  }
}

void upload(Recorder& recorder, const View& to, std::string_view bytes) {
  if (std::ssize(bytes) > Recorder::most_host_bytes) {
    fail(Status::unsupported, {}, "a launcher may send up to {} from the host at once",
         format_bytes(Recorder::most_host_bytes));
  }
  std::optional<std::string> contents = recorder.is_on_cpu(to) ? recorder.contents_of(to.tensor) : std::nullopt;
  recorder.will_write(to);
  if (contents) recorder.set_contents(to.tensor, contents->replace(to.byte_offset(), bytes.size(), bytes));
  // The bytes travel as a kernel's argument, so any addresses among them are bound like those of other arguments.
  constexpr size_t piece_bytes = 3968;
  KernelSource source{.name = "kiln_upload", .label = "copy from the host"};
  source.interface = {kiln::format(
      "struct alignas(64) Piece {{ unsigned char bytes[{}]; }};\n"
      "extern \"C\" __global__ void kiln_upload(const __grid_constant__ Piece piece, unsigned char* to, int count) {{\n"
      "  const int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
      "  if (i < count) to[i] = piece.bytes[i];\n}}\n",
      piece_bytes)};
  source.fragments = {{.text = source.interface[0]}};
  for (size_t done = 0; done < bytes.size(); done += piece_bytes) {
    ArgumentBytes piece = recorder.argument_of(bytes.substr(done, piece_bytes));
    const int64_t count = std::ssize(piece.bytes);
    piece.bytes.resize(piece_bytes);
    const View place{to.tensor, DType::u8, to.byte_offset() + static_cast<int64_t>(done), {count}, {1}};
    launch_over(recorder, source, count, {{"piece", std::move(piece)}, {"to", place}, {"count", Value(count)}});
  }
}

View dense_as(Recorder& recorder, const View& view, DType dtype) {
  if (view.dtype == dtype && (view.is_dense() || element_count(view.shape) == 0)) return view;
  const View copy = recorder.allocate(dtype, view.shape);
  assign(recorder, copy, view);
  return copy;
}

void reduce_into(Recorder& recorder, const View& out, const Reduction& reduction, std::string_view formula,
                 const std::vector<Datum>& operands, DType dtype, std::string_view finish, double last_operand) {
  const Shape shape = broadcast_shape(operands);
  const int64_t results = element_count(out.shape);
  if (results == 0) return;
  const int64_t terms = element_count(shape) / results;
  if (terms == 0) {
    require(reduction.of_none.has_value(), "there is nothing to reduce in the shape {}", to_string(shape));
    return map_into(recorder, out, finish, {*reduction.of_none, last_operand}, dtype);
  }
  const View first = broadcast_to(operands[0].tensor(), shape);
  std::vector<size_t> kept;
  std::vector<size_t> reduced;
  for (const size_t axis : axes_by_stride(first)) (out.shape[axis] == shape[axis] ? kept : reduced).push_back(axis);
  if (reduction.gives_place) std::ranges::sort(reduced);

  // Enough threads to fill a GPU: lanes of a block first, and then blocks, whose partial results need a second pass.
  constexpr int64_t enough_threads = 1 << 17;
  const bool is_along_rows = !reduced.empty() && first.strides[reduced.back()] == 1;
  const int64_t wanted = std::min((terms + 3) / 4, is_along_rows ? terms : enough_threads / results);
  const int64_t lanes = std::min<int64_t>(power_of_two_from(wanted), block_threads);
  const int64_t parts = reduction.gives_place
                            ? 1
                            : std::max<int64_t>(std::min(terms / (64 * lanes), enough_threads / (results * lanes)), 1);
  Shape with_parts = out.shape;
  with_parts.push_back(parts);
  const View partials = parts > 1 ? recorder.allocate(real_of(dtype), with_parts) : View{};

  recorder.will_write(out);
  GeneratedKernel kernel(parts > 1 ? without_axis(partials, shape.size()) : out, shape, operands, dtype);
  kernel.pass_walk("results", kept);
  kernel.pass_walk("terms", reduced);
  kernel.pass("int lanes", Value(lanes));
  kernel.pass("double last_operand", Value(last_operand));
  const std::string body = kiln::format(
      "kiln::reduce<C>(results, terms, lanes, {},\n  [](kiln::Partial<C> x, kiln::Partial<C> y) {{ return {}; }},\n"
      "  [&](long long at, kiln::Partial<C> x) {{\n    [[maybe_unused]] const C a = x.value, b = C(last_operand);\n"
      "    kiln::store(out[at], {});\n  }})",
      kernel.with_operands(kiln::format("return {}", formula)), reduction.combine,
      reduction.gives_place ? "x.place"
      : parts > 1           ? "a"
                            : finish);
  const int64_t blocks = (results - 1) / (block_threads / lanes) + 1;
  require(blocks <= INT32_MAX, "the result is too large");
  std::move(kernel).launch(recorder, body, {static_cast<uint32_t>(blocks), static_cast<uint32_t>(parts)});
  if (parts == 1) return;
  reduce_into(recorder, with_axis_inserted(out, shape.size()), reduction, "a", {partials}, dtype, finish, last_operand);
}

void scan_into(Recorder& recorder, const View& out, const View& in, size_t axis, std::string_view formula) {
  if (element_count(out.shape) == 0) return;
  recorder.will_write(out);
  const View starts = narrowed(out, axis, 0, 1);
  GeneratedKernel kernel(starts, starts.shape, {narrowed(in, axis, 0, 1)}, out.dtype);
  kernel.pass_walk("walk", axes_by_stride(starts));
  kernel.pass("long long count", Value(out.shape[axis]));
  kernel.pass("long long out_step", Value(out.strides[axis]));
  kernel.pass("long long in_step", Value(in.strides[axis]));
  const std::string body = kiln::format(
      "kiln::for_each_point(walk, [&](const long long* at) {{\n    C a{{}};\n"
      "    for (long long i = 0; i < count; ++i) {{\n      const C b = C(kiln::load(a_data[at[1] + i * in_step]));\n"
      "      kiln::store(out[at[0] + i * out_step], a = i == 0 ? b : C({}));\n    }}\n  }})",
      formula);
  std::move(kernel).launch(recorder, body, grid_over(element_count(starts.shape)));
}

}  // namespace kiln
