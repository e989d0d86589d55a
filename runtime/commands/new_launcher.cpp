// The launcher in a candidate's draft, as it would be written for `load_inline`.
#include <algorithm>

#include "base/text.hpp"
#include "commands/new.hpp"

namespace kiln {
namespace {

bool has_dtype_t(const TensorSpec& tensor) { return !tensor.dtype || tensor.dtype.text() == "T"; }

/// How to allocate an output beside the input `like`. Nothing if C++ cannot say that in the spec's own words.
std::optional<std::string> allocation_of(const TensorSpec& output, const Problem& problem, const TensorSpec* like) {
  const std::map<std::string, std::string> constants{
      {"bool", "kBool"}, {"i32", "kInt32"}, {"i64", "kInt64"}, {"f32", "kFloat32"}, {"f64", "kFloat64"}};
  if (like == nullptr || output.init || !(has_dtype_t(output) || constants.contains(output.dtype.text())))
    return std::nullopt;
  std::vector<std::string> extents;
  for (const Expression& extent : output.shape) {
    const auto is_dim = [&](const std::string& name) { return find_named(problem.dims, name) != nullptr; };
    if (extent.text().find_first_of("(_") != std::string::npos || !std::ranges::all_of(extent.names(), is_dim))
      return std::nullopt;
    extents.push_back(extent.text());
  }
  return kiln::format("torch::empty({{{}}}, {}.options(){})", join(extents), like->name,
                      has_dtype_t(output) ? "" : kiln::format(".dtype(torch::{})", constants.at(output.dtype.text())));
}

/// Nothing if no input has the dim as an extent.
std::optional<std::string> size_for(const std::string& dim, const Problem& problem) {
  for (const TensorSpec& input : problem.inputs) {
    const auto axis = std::ranges::find(input.shape, dim, &Expression::text);
    if (axis != input.shape.end()) return kiln::format("{}.size({})", input.name, axis - input.shape.begin());
  }
  return std::nullopt;
}

}  // namespace

std::string draft_launcher(const Problem& problem, const std::vector<Tensor>& tensors, const std::string& kernel) {
  const auto typed_input = std::ranges::find_if(problem.inputs, has_dtype_t);
  const TensorSpec* like = typed_input != problem.inputs.end() ? &*typed_input : nullptr;
  std::string dtype = "torch::kFloat32";
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  std::string sizes;
  std::string allocations;
  for (const Tensor& tensor : tensors) {
    const bool is_input = tensor.role == Role::input;
    const TensorSpec& spec = *find_named(is_input ? problem.inputs : problem.outputs, tensor.name);
    const auto allocation = is_input ? std::nullopt : allocation_of(spec, problem, like);
    if (allocation) allocations += kiln::format("  auto {} = {};\n", tensor.name, *allocation);
    if (!allocation) parameters.push_back("torch::Tensor " + tensor.name);
    if (has_dtype_t(spec)) dtype = tensor.name + ".scalar_type()";
    arguments.push_back(has_dtype_t(spec)
                            ? tensor.name + ".data_ptr<scalar_t>()"
                            : kiln::format("static_cast<{}*>({}.data_ptr())", cuda_name(tensor.dtype), tensor.name));
  }
  for (const DimSpec& dim : problem.dims) {
    const auto size = size_for(arguments.emplace_back(dim.name), problem);
    if (size) sizes += kiln::format("  const int64_t {} = {};\n", dim.name, *size);
    if (!size) parameters.push_back("int64_t " + dim.name);
  }
  for (const ScalarSpec& scalar : problem.scalars)
    parameters.push_back("double " + arguments.emplace_back(scalar.name));
  const std::string count = arguments.emplace_back(problem.outputs[0].name + ".numel()");
  return kiln::format(
      "\n{} forward(\n    {}) {{\n{}{}"
      "  AT_DISPATCH_FLOATING_TYPES_AND2(torch::kHalf, torch::kBFloat16, {}, \"forward\", [&] {{\n"
      "    {}<scalar_t><<<({} + 255) / 256, 256>>>(\n        {});\n  }});\n  return {{{}}};\n}}\n",
      problem.outputs.size() == 1 ? "torch::Tensor" : "std::vector<torch::Tensor>", join(parameters, ",\n    "), sizes,
      allocations, dtype, kernel, count, join(arguments, ",\n        "), join(names_of(problem.outputs)));
}

}  // namespace kiln
