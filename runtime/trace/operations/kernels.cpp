#include "trace/operations/kernels.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "trace/operations/layout.hpp"

namespace kiln {
namespace {

Loop loop_over(const Recorder& recorder, const View& out, const Shape& shape, std::string_view formula,
               const std::vector<Datum>& operands, DType dtype) {
  Loop loop{.out = broadcast_to(out, shape),
            .term = {.formula = std::string(formula), .dtype = recorder.widened(dtype), .stored = out.dtype},
            .label = recorder.purpose};
  char name = 'a';
  for (const Datum& operand : operands) {
    loop.term.operands.push_back({name++, operand.is_number() ? operand : broadcast_to(operand.tensor(), shape)});
  }
  return loop;
}

void emit_loop(Recorder& recorder, const Loop& loop) { recorder.emit(launch_of(recorder, loop), loop); }

/// The view as one axis, if it fills a stretch of memory in any order.
std::optional<View> as_stretch(const View& view) {
  const View merged = with_axes_merged({view}, axes_by_stride(view))[0];
  return merged.is_dense() ? view_with_shape(merged, {element_count(view.shape)}) : std::nullopt;
}

/// Makes one of a loop's passes in two kernels: blocks that share a row each give a part, and then those are combined.
View reduce_in_parts(Recorder& recorder, Loop loop, const Pass& pass, Shape kept, int64_t parts) {
  const DType dtype = pass.is_index ? DType::i64 : real_of(loop.term.dtype);
  const size_t rank = kept.size();
  const View result = recorder.allocate(dtype, kept);
  kept.push_back(parts);
  const View partials = recorder.allocate(dtype, kept);
  loop.kind = Loop::Kind::reduce;
  loop.out = broadcast_to(without_axis(partials, rank), loop.out.shape);
  loop.term.formula = pass.name;
  loop.passes = {pass};
  loop.passes[0].finish.clear();
  loop.parts = parts;
  recorder.will_write(partials);
  emit_loop(recorder, loop);

  Loop second = loop_over(recorder, with_axis_inserted(result, rank), kept, loop.term.formula, {partials}, dtype);
  second.kind = Loop::Kind::reduce;
  second.passes = {{pass.name, pass.reduction, "a", pass.finish}};
  second.is_reduced.resize(rank);
  second.is_reduced.push_back(true);
  std::ranges::copy_if(loop.term.operands, std::back_inserter(second.term.operands),
                       [](const LoopTerm& term) { return term.value.is_number(); });
  recorder.will_write(result);
  emit_loop(recorder, second);
  return result;
}

}  // namespace

View index_operand(Shape shape, Shape strides, int64_t offset) {
  return {index_tensor, DType::i64, offset, std::move(shape), std::move(strides)};
}

View index_along(const Shape& shape, size_t axis) {
  Shape strides(shape.size());
  strides.at(axis) = 1;
  return index_operand(shape, strides);
}

void launch_over(Recorder& recorder, KernelSource source, int64_t points, std::vector<Argument> arguments) {
  if (points == 0) return;
  const int64_t blocks = (points - 1) / operation_threads + 1;
  require(blocks <= INT32_MAX, "the result is too large");
  recorder.emit(Launch{recorder.intern(std::move(source)),
                       {{static_cast<uint32_t>(blocks)}, {operation_threads}},
                       std::move(arguments)});
}

void map_into(Recorder& recorder, const View& out, std::string_view formula, std::vector<Datum> operands, DType dtype) {
  for (Datum& operand : operands) {
    // It might be written before it is read.
    if (operand.is_tensor() && may_overlap(operand.view, out) && !is_same_view(operand.view, out))
      operand = mapped(recorder, "a", {operand});
  }
  const Loop loop = loop_over(recorder, out, out.shape, formula, operands, dtype);
  if (element_count(out.shape) == 0) return;
  recorder.will_write(out);
  emit_loop(recorder, loop);
}

View mapped(Recorder& recorder, std::string_view formula, const std::vector<Datum>& operands) {
  const View out = allocate_like(recorder, promoted_dtype(operands), broadcast_shape(operands), operands);
  map_into(recorder, out, formula, operands, out.dtype);
  return out;
}

View mapped(Recorder& recorder, DType dtype, const Shape& shape, std::string_view formula,
            const std::vector<Datum>& operands) {
  const View out = recorder.allocate(dtype, shape);
  map_into(recorder, out, formula, operands, out.dtype);
  return out;
}

void scatter_into(Recorder& recorder, const View& out, std::string_view statement, const std::vector<Datum>& operands) {
  Loop loop = loop_over(recorder, out, out.shape, statement, operands, out.dtype);
  loop.kind = Loop::Kind::scatter;
  if (element_count(out.shape) == 0) return;
  recorder.will_write({out.tensor, DType::u8, 0, {recorder.bytes_in(out.tensor)}, {1}});
  emit_loop(recorder, loop);
}

void assign(Recorder& recorder, const View& to, const Datum& from) {
  if (element_count(to.shape) == 0 || (from.is_tensor() && is_same_view(from.view, to))) return;
  const std::optional<View> stretch = as_stretch(to);
  const Loop loop = loop_over(recorder, to, to.shape, "a", {from}, to.dtype);
  if (stretch && from.is_number() && from.bits == 0) {
    std::optional<std::string> contents = recorder.is_on_cpu(to) ? recorder.contents_of(to.tensor) : std::nullopt;
    recorder.will_write(to);
    recorder.emit(Clear{*stretch}, loop);
    if (!contents) return;
    std::fill_n(contents->begin() + to.byte_offset(), byte_count(to.dtype, to.shape), '\0');
    recorder.set_contents(to.tensor, std::move(*contents));
  } else if (stretch && from.is_tensor() && from.view.tensor != to.tensor && from.view.dtype == to.dtype &&
             from.view.shape == to.shape && axes_by_stride(from.view) == axes_by_stride(to) && as_stretch(from.view)) {
    recorder.will_write(to);
    recorder.emit(Copy{*as_stretch(from.view), *stretch}, loop);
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

View reshaped(Recorder& recorder, const View& view, const Shape& shape) {
  if (const std::optional<View> same = view_with_shape(view, shape)) return *same;
  return view_with_shape(dense_as(recorder, view, view.dtype), shape).value();
}

void reduce_into(Recorder& recorder, const View& out, const std::vector<bool>& is_reduced,
                 const std::vector<Pass>& passes, std::string_view formula, const std::vector<Datum>& operands,
                 DType dtype) {
  const Shape shape = broadcast_shape(operands);
  Shape kept = shape;
  int64_t terms = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) terms *= is_reduced[axis] ? std::exchange(kept[axis], 1) : 1;
  Loop loop = loop_over(recorder, out, shape, formula, operands, dtype);
  loop.kind = out.shape == kept ? Loop::Kind::reduce : Loop::Kind::rows;
  loop.passes = passes;
  loop.is_reduced = is_reduced;
  loop.term.operands.push_back({'n', terms});
  if (element_count(out.shape) == 0) return;
  require(terms > 0 || !passes[0].reduction.needs_terms, "there is nothing to reduce in the shape {}",
          to_string(shape));

  if (const int64_t parts = parts_for(loop); parts > 1) {
    for (const Pass& pass : passes) {
      const View result = reduce_in_parts(recorder, loop, pass, kept, parts);
      loop.term.operands.push_back({pass.name, broadcast_to(result, shape)});
    }
    loop.kind = Loop::Kind::map;
    loop.passes.clear();
    loop.out = out;
    for (LoopTerm& operand : loop.term.operands)
      operand.value.view.shape = operand.value.is_tensor() ? out.shape : Shape{};
    std::erase_if(loop.term.operands, [&](const LoopTerm& operand) {
      return !loop.mentions({&operand.name, 1}) && !loop.mentions(operand.name + std::string("_int"));
    });
  }
  recorder.will_write(out);
  emit_loop(recorder, loop);
}

View scanned(Recorder& recorder, const View& in, size_t axis, const Reduction& reduction, DType dtype) {
  View out = recorder.allocate(dtype, in.shape);
  if (element_count(in.shape) == 0) return out;
  const auto scan = [&](const View& to, const View& from, size_t along) {
    Loop loop = loop_over(recorder, to, to.shape, "x", {from}, dtype);
    loop.kind = Loop::Kind::scan;
    loop.passes = {{'x', reduction}};
    loop.is_reduced.resize(to.shape.size());
    loop.is_reduced[along] = true;
    recorder.will_write(to);
    emit_loop(recorder, loop);
  };
  // A block scans a row, so a few long rows are cut into stretches, which then each take in the total of those before.
  constexpr int64_t stretch = 4096;
  const int64_t length = in.shape[axis];
  if (length <= 4 * stretch || element_count(in.shape) / length >= 1024) return scan(out, in, axis), out;
  const int64_t count = length / stretch;
  const auto cut = [&](const View& view) {
    View pieces = with_axis_inserted(narrowed(view, axis, 0, stretch), axis);
    pieces.shape[axis] = count;
    return pieces;
  };
  const View local = recorder.allocate(real_of(dtype), in.shape);
  const auto rest = [&](const View& view) { return narrowed(view, axis, count * stretch, length % stretch); };
  scan(cut(local), cut(in), axis + 1);
  if (length % stretch != 0) scan(rest(local), rest(in), axis);
  const View totals = scanned(recorder, narrowed(cut(local), axis + 1, stretch - 1, 1), axis, reduction, local.dtype);
  const auto later = [&](const View& view) { return narrowed(cut(view), axis, 1, count - 1); };
  const std::string joined = kiln::format("[](C u, C v) -> C {{ return {}; }}(a, b)", reduction.combine);
  assign(recorder, narrowed(out, axis, 0, stretch), narrowed(local, axis, 0, stretch));
  map_into(recorder, later(out), joined, {narrowed(totals, axis, 0, count - 1), later(local)}, dtype);
  map_into(recorder, rest(out), joined, {without_axis(narrowed(totals, axis, count - 1, 1), axis), rest(local)}, dtype);
  return out;
}

}  // namespace kiln
