// Operations that make a tensor, or copy one.
#include <cmath>
#include <numeric>

#include "tensor/element.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

std::vector<size_t> axes_in_format(size_t rank, MemoryFormat format) {
  std::vector<size_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (format < MemoryFormat::channels_last) return order;
  require(rank == (format == MemoryFormat::channels_last ? 4 : 5), "channels cannot be last among {} axes", rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

View filled(Recorder& recorder, const View& view, const Datum& value) {
  if (value) assign(recorder, view, value);
  return view;
}

/// A tensor of a shape that the call gives. With no value, its elements are left as they are.
View made_with(const TensorCall& call, const Datum& shape, DType usual, const Datum& value) {
  const Shape extents = shape.integers();
  const std::vector<size_t> order = axes_in_format(extents.size(), call.format.value_or(MemoryFormat::contiguous));
  return filled(call.recorder, allocate_in_order(call.recorder, call.dtype.value_or(usual), extents, order), value);
}

View made_like(const TensorCall& call, const Datum& value) {
  const View& like = call.self();
  const MemoryFormat format = call.format.value_or(MemoryFormat::preserve);
  const std::vector<size_t> order =
      format == MemoryFormat::preserve ? axes_by_stride(like) : axes_in_format(like.shape.size(), format);
  return filled(call.recorder, allocate_in_order(call.recorder, call.dtype.value_or(like.dtype), like.shape, order),
                value);
}

/// A copy, unless the tensor already has the dtype, the device and the format that are asked for.
Datum converted(TensorCall call, bool always_copies) {
  const View& self = call.self();
  if (call[1].is_tensor()) {
    call.dtype = call[1].view.dtype;
    call.recorder.makes_on_cpu = call.recorder.is_on_cpu(call[1].view);
  }
  if (call[1].kind == Datum::Kind::text) call.recorder.makes_on_cpu = call[1].bytes == "cpu";
  bool suits =
      call.dtype.value_or(self.dtype) == self.dtype && call.recorder.makes_on_cpu == call.recorder.is_on_cpu(self);
  if (call.format.value_or(MemoryFormat::preserve) != MemoryFormat::preserve) {
    View stored{.dtype = self.dtype};
    for (const size_t axis : axes_in_format(self.shape.size(), *call.format)) {
      stored.shape.push_back(self.shape[axis]);
      stored.strides.push_back(self.strides[axis]);
    }
    suits = suits && stored.is_dense();
  }
  return suits && !always_copies ? self : made_like(call, self);
}

Datum make_range(const TensorCall& call) {
  const Datum start = call[1] ? call[0] : 0;
  const Datum stop = call[1].value_or(call[0]);
  const Datum step = call[2].value_or(1);
  const double count = std::ceil((stop.number() - start.number()) / step.number());
  require(count >= 0 && count < 0x1p48, "there is no range from {} to {} by {}", start.number(), stop.number(),
          step.number());
  const DType given = promoted_dtype(call.arguments.items);
  const View result = call.recorder.allocate(call.dtype.value_or(given), {static_cast<int64_t>(count)});
  map_into(call.recorder, result, "b + a * c", {index_operand(result.shape, {1}), start, step},
           is_floating(given) ? DType::f64 : DType::i64);
  return result;
}

Datum make_spaced(const TensorCall& call) {
  const View result = call.recorder.allocate(call.dtype.value_or(DType::f32), {call[2].integer()});
  map_into(call.recorder, result, "b + (c - b) * a / d",
           {index_operand(result.shape, {1}), call[0], call[1], std::max<int64_t>(result.shape[0] - 1, 1)}, DType::f64);
  return result;
}

Datum make_identity(const TensorCall& call) {
  const Shape shape{call[0].integer(), call[1].integer_or(call[0].integer())};
  const View result = call.recorder.allocate(call.dtype.value_or(DType::f32), shape);
  map_into(call.recorder, result, "a == 0", {index_operand(shape, {-1, 1})}, result.dtype);
  return result;
}

/// Keeps the elements whose column less their row compares so with the diagonal that the call names.
Datum keep_triangle(const TensorCall& call, std::string_view comparison) {
  const View& self = call.self();
  require(self.shape.size() >= 2, "it needs a matrix, and the shape is {}", to_string(self.shape));
  const View result =
      call.out && call.out->shape == self.shape ? *call.out : call.recorder.allocate(self.dtype, self.shape);
  map_into(call.recorder, result, kiln::format("b {} {}LL ? a : C(0)", comparison, call[1].integer_or(0)),
           {self, index_operand({self.shape.end() - 2, self.shape.end()}, {-1, 1})}, self.dtype);
  return result;
}

Datum embed_diagonal(const TensorCall& call) {
  const View& self = call.self();
  require(!self.shape.empty(), "the tensor has no axes");
  Shape shape = self.shape;
  shape.push_back(shape.back());
  const View result = call.recorder.allocate(self.dtype, shape);
  map_into(call.recorder, result, "b == 0 ? a : C(0)",
           {with_axis_inserted(self, self.shape.size()), index_operand({shape.back(), shape.back()}, {-1, 1})},
           self.dtype);
  return result;
}

void gather_numbers(const Datum& given, const Shape& shape, size_t axis, std::vector<Datum>& numbers) {
  if (axis == shape.size()) return numbers.push_back(given);
  require(given.kind == Datum::Kind::list && std::ssize(given.items) == shape[axis], "its lists differ in length");
  for (const Datum& item : given.items) gather_numbers(item, shape, axis + 1, numbers);
}

Datum make_literal(const TensorCall& call) {
  Shape shape;
  for (const Datum* level = &call[0]; level->kind == Datum::Kind::list; level = &(*level)[0]) {
    shape.push_back(std::ssize(level->items));
  }
  std::vector<Datum> numbers;
  gather_numbers(call[0], shape, 0, numbers);
  const View result = call.recorder.allocate(call.dtype.value_or(promoted_dtype(numbers)), shape);
  std::string bytes;
  for (const Datum& number : numbers) {
    int64_t element = number.bits;
    const double value = number.number();
    if (result.dtype != DType::i64 || number.kind == Datum::Kind::real) {
      const double whole = result.dtype == DType::boolean ? value != 0 : std::trunc(value);
      encode(result.dtype, is_floating(result.dtype) ? &value : &whole, 1, &element);
    }
    bytes.append(reinterpret_cast<const char*>(&element), size_of(result.dtype));
  }
  upload(call.recorder, result, bytes);
  return result;
}

Datum refuse_random(const TensorCall&) {
  fail(Status::unsupported, {}, "random numbers could not be checked; make them an input of the problem");
}

}  // namespace

TensorOperations factory_operations() {
  using enum TensorOperation::Form;
  using Call = const TensorCall&;
  const auto make_contiguous = [](TensorCall call) {
    call.format = call.format.value_or(MemoryFormat::contiguous);
    return converted(call, false);
  };
  const auto diag = [](Call call) {
    if (call.self().shape.size() == 1) return embed_diagonal(call);
    return Datum(mapped(call.recorder, "a", {record_operation(call.recorder, "diagonal", {call[0]})}));
  };
  return {
      {"empty", 1, [](Call call) { return made_with(call, call[0], DType::f32, {}); }},
      {"zeros", 1, [](Call call) { return made_with(call, call[0], DType::f32, 0); }},
      {"ones", 1, [](Call call) { return made_with(call, call[0], DType::f32, 1); }},
      {"full", 2, [](Call call) { return made_with(call, call[0], promoted_dtype({&call[1], 1}), call[1]); }},
      {"scalar_tensor", 1, [](Call call) { return made_with(call, {}, DType::f32, call[0]); }},
      {"new_empty", 2, [](Call call) { return made_with(call, call[1], call.self().dtype, {}); }},
      {"new_zeros", 2, [](Call call) { return made_with(call, call[1], call.self().dtype, 0); }},
      {"new_ones", 2, [](Call call) { return made_with(call, call[1], call.self().dtype, 1); }},
      {"new_full", 3, [](Call call) { return made_with(call, call[1], call.self().dtype, call[2]); }},
      {"empty_like", 1, [](Call call) { return made_like(call, {}); }},
      {"zeros_like", 1, [](Call call) { return made_like(call, 0); }},
      {"ones_like", 1, [](Call call) { return made_like(call, 1); }},
      {"full_like", 2, [](Call call) { return made_like(call, call[1]); }},
      {"arange", 3, make_range},
      {"linspace", 3, make_spaced},
      {"eye", 2, make_identity},
      {"rand randn randint randperm rand_like randn_like bernoulli multinomial", 4, refuse_random},
      {"tensor", 1, make_literal},
      {"clone", 1, [](Call call) { return made_like(call, call[0]); }},
      {"contiguous", 1, make_contiguous},
      // The second of its flags asks for a copy.
      {"to", 4, [](Call call) { return converted(call, call[call[1].is_number() ? 2 : 3].flag()); }},
      {"type_as", 2, [](Call call) { return converted(call, false); }},
      {"copy", 3, [](Call call) { return filled(call.recorder, call.self(), call[1].tensor()); }, method},
      {"fill", 2, [](Call call) { return filled(call.recorder, call.self(), call[1]); }, method},
      {"zero", 1, [](Call call) { return filled(call.recorder, call.self(), 0); }, method},
      {"tril", 2, [](Call call) { return keep_triangle(call, "<="); }, in_place},
      {"triu", 2, [](Call call) { return keep_triangle(call, ">="); }, in_place},
      {"diag_embed", 1, embed_diagonal},
      {"diag", 1, diag},
  };
}

}  // namespace kiln
