#include "trace/operations/table.hpp"

#include "base/text.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"

namespace kiln {
namespace {

using Form = TensorOperation::Form;
using OperationsByName = std::map<std::string, TensorOperation, std::less<>>;

OperationsByName index_by_name(const std::vector<TensorOperations>& tables) {
  OperationsByName by_name;
  for (const TensorOperations& table : tables) {
    for (const TensorOperation& operation : table) {
      for (const std::string_view name : split(operation.names, ' ')) by_name.emplace(name, operation);
    }
  }
  return by_name;
}

const OperationsByName& operations_by_name() {
  static const OperationsByName all =
      index_by_name({view_operations(), factory_operations(), pointwise_operations(), reduction_operations(),
                     matrix_operations(), copy_operations(), indexing_operations(), sorting_operations(),
                     window_operations(), contraction_operations(), fourier_operations()});
  return all;
}

bool has_complex(const Datum& datum) { return datum.is_complex || std::ranges::any_of(datum.items, has_complex); }

const TensorOperation& find_operation(std::string_view name, bool is_complex) {
  static const OperationsByName for_complex = index_by_name({complex_operations()});
  const OperationsByName& table = is_complex ? for_complex : operations_by_name();
  const auto found = table.find(name);
  if (found == table.end())
    fail(Status::unsupported, {}, "Kiln has no such operation{}",
         is_complex ? " for complex values; use view_as_real" : "");
  return found->second;
}

bool has_tensor_on_gpu(const Recorder& recorder, const Datum& datum) {
  return (datum.is_tensor() && !recorder.is_on_cpu(datum.view)) ||
         std::ranges::any_of(datum.items, [&](const Datum& item) { return has_tensor_on_gpu(recorder, item); });
}

/// Takes the options out of the arguments. A result is on the GPU if they say so, or else if any operand is.
TensorCall read_tensor_call(Recorder& recorder, std::vector<Datum> arguments) {
  TensorCall call{recorder, Datum::list(std::move(arguments))};
  recorder.makes_on_cpu = !has_tensor_on_gpu(recorder, call.arguments);
  std::erase_if(call.arguments.items, [&](const Datum& given) {
    if (given.kind != Datum::Kind::options) return false;
    if (given[0].integer() >= 0) call.dtype = dtype_of_scalar_type(given[0].integer());
    if (given[1].integer() >= 0) recorder.makes_on_cpu = given[1].integer() == 0;
    if (given[2].integer() >= 0) call.format = static_cast<MemoryFormat>(given[2].integer() % 4);
    return true;
  });
  while (!call.arguments.items.empty() && !call.arguments.items.back()) call.arguments.items.pop_back();
  return call;
}

/// The macros that dispatch over one family of types, with up to four more.
std::string dispatch_macros(std::string_view family, std::string_view types) {
  std::string cases;
  for (const std::string_view type : split(types, ' ')) {
    cases += kiln::format(" AT_DISPATCH_CASE(c10::k{}, __VA_ARGS__)", type);
  }
  std::string text;
  std::string more;
  for (int count = 0; count <= 4; ++count) {
    const std::string name = kiln::format("{}{}", family,
                                          count == 0   ? ""
                                          : count == 1 ? "_AND"
                                                       : kiln::format("_AND{}", count));
    text += kiln::format("#define AT_DISPATCH_CASE_{}({}...){}\n", name, more, cases);
    text += kiln::format(
        "#define AT_DISPATCH_{0}({1}type, name, ...) AT_DISPATCH_SWITCH(type, name, "
        "AT_DISPATCH_CASE_{0}({1}__VA_ARGS__))\n",
        name, more);
    more += kiln::format("more{}, ", count);
    cases += kiln::format(" AT_DISPATCH_CASE(more{}, __VA_ARGS__)", count);
  }
  return text;
}

}  // namespace

Datum record_operation(Recorder& recorder, std::string_view name, std::vector<Datum> arguments) {
  const bool is_in_place = name.ends_with('_');
  const bool is_complex = std::ranges::any_of(arguments, has_complex);
  Datum complex_out;
  std::optional<View> out;
  if (!arguments.empty() && (is_in_place || name.ends_with("_out"))) {
    if (arguments[0].is_complex) complex_out = arguments[0];
    if (!complex_out) out = arguments[0].tensor();
    if (!is_in_place) arguments.erase(arguments.begin());
    name.remove_suffix(is_in_place ? 1 : 4);
  }
  const TensorOperation& operation = find_operation(name, is_complex);
  TensorCall call = read_tensor_call(recorder, std::move(arguments));
  if (call.arguments.items.size() > operation.most_arguments) {
    fail(Status::unsupported, {}, "Kiln takes it with up to {}, counting the tensor",
         count_of(static_cast<int64_t>(operation.most_arguments), "argument"));
  }
  call.out = out;
  Datum result = operation.record(call);
  if (complex_out) return assign_complex(recorder, complex_out, result), complex_out;
  if (!out || operation.form == Form::view || operation.form == Form::method) return result;

  const View& made = result.tensor();
  if (made.shape != out->shape) {
    require(!is_in_place, "the result has shape {}, and the tensor {}", to_string(made.shape), to_string(out->shape));
    // PyTorch resizes it.
    out = element_count(made.shape) == element_count(out->shape) && out->is_dense()
              ? *view_with_shape(*out, made.shape)
              : recorder.allocate(out->dtype, made.shape);
  }
  require(is_floating(out->dtype) || !is_floating(made.dtype), "a result of {} cannot be written to {}",
          name_of(made.dtype), name_of(out->dtype));
  assign(recorder, *out, made);
  return *out;
}

Datum TensorCall::run(std::string_view name, std::vector<Datum> operands) const {
  return record_operation(recorder, name, std::move(operands));
}

std::string operations_header() {
  std::string plain = "#define KILN_OPERATIONS(X)";
  std::string in_place = "\n#define KILN_IN_PLACE_OPERATIONS(X)";
  for (const auto& [name, operation] : operations_by_name()) {
    const Form form = operation.form;
    const char* result = form == Form::pair ? "Pair" : form == Form::list ? "List" : "Tensor";
    if (form != Form::method && form != Form::declared) plain += kiln::format(" X({}, {})", name, result);
    if (form == Form::in_place || form == Form::view || form == Form::method) in_place += kiln::format(" X({}_)", name);
  }
  std::string text = plain + in_place + "\n";
  // No kernel takes complex values.
  for (const char* family : {"FLOATING_TYPES", "FLOATING_AND_COMPLEX_TYPES"})
    text += dispatch_macros(family, "Float Double");
  for (const char* family : {"ALL_TYPES", "ALL_TYPES_AND_COMPLEX"}) {
    text += dispatch_macros(family, "Byte Char Short Int Long Float Double");
  }
  return text + dispatch_macros("INTEGRAL_TYPES", "Byte Char Short Int Long") +
         dispatch_macros("FLOATING_TYPES_AND_HALF", "Float Double Half") +
         dispatch_macros("REDUCED_FLOATING_TYPES", "Half BFloat16");
}

}  // namespace kiln
