// Maps, strided copies and fills become kernels here. Extents and scalars are arguments, so one binary serves every
// size.
#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "plan/planner.hpp"

namespace kiln {
namespace {

constexpr uint32_t threads_per_block = 256;

/// A generated kernel that visits every point of an index space.
struct PointKernel {
  std::vector<std::string> parameters;
  std::vector<Argument> arguments;
  std::string indices;  ///< statements that define the indices from `kiln_point`

  void pass(std::string_view type, const std::string& name, decltype(Argument::value) value) {
    parameters.push_back(kiln::format("{} {}", type, name));
    arguments.push_back({.text = name, .value = std::move(value)});
  }

  PointKernel(const std::vector<std::string>& names, const Shape& extents) {
    pass("long long", "kiln_count", element_count(extents));
    for (size_t axis = names.size(); axis-- > 1;) {
      const std::string extent = kiln::format("kiln_extent{}", axis);
      pass("long long", extent, extents[axis]);
      indices += kiln::format("    const long long {} = kiln::take_index(kiln_rest, {});\n", names[axis], extent);
    }
    if (!names.empty()) indices += kiln::format("    const long long {} = kiln_rest;\n", names[0]);
  }

  [[nodiscard]] std::string source(std::string_view name, std::string_view statement) const {
    return kiln::format(
        "extern \"C\" __global__ void {}({}) {{\n"
        "  for (long long kiln_point = kiln::first_point(); kiln_point < kiln_count; kiln_point += kiln::grid_size()) "
        "{{\n"
        "    [[maybe_unused]] long long kiln_rest = kiln_point;\n"
        "{}    {};\n  }}\n}}\n",
        name, join(parameters), indices, statement);
  }
};

std::string pointer_to(DType dtype, bool writable) {
  return kiln::format("{}{}*", writable ? "" : "const ", cuda_name(dtype));
}

/// The function that holds a map's code: its parameters, and what the kernel passes for each.
struct MapBody {
  std::vector<std::string> parameters;
  std::vector<std::string> values;

  void take(std::string_view type, std::string_view name, std::string value) {
    parameters.push_back(kiln::format("const {} {}", type, name));
    values.push_back(std::move(value));
  }

  void take_tensor(const Tensor& tensor, const View& view, bool writable, PointKernel& kernel) {
    std::vector<std::string> extents{"0"};
    kernel.pass(pointer_to(tensor.dtype, writable), tensor.name, view);
    const bool is_strided = !tensor.strides.empty();
    if (is_strided) extents.clear();
    for (size_t axis = extents.size(); axis < tensor.shape.size(); ++axis) {
      kernel.pass("long long", extents.emplace_back(kiln::format("kiln_{}_{}", tensor.name, axis)),
                  (is_strided ? tensor.strides : tensor.shape)[axis]);
    }
    take(kiln::format("kiln::{}Accessor<{}{}, {}>", is_strided ? "Strided" : "", writable ? "" : "const ",
                      cuda_name(tensor.dtype), tensor.shape.size()),
         tensor.name, kiln::format("{{{}, {{{}}}}}", tensor.name, join(extents)));
  }
};

Fragment generated(std::string text) { return {.kind = Fragment::Kind::generated, .text = std::move(text)}; }

Fragment written(const Snippet& code) { return {Fragment::Kind::inline_code, code.text, code.where}; }

}  // namespace

void Planner::add(const MapSpec& map) {
  const Tensor* target = find_named(scope_.tensors, map.target);
  Shape extents = target != nullptr ? target->shape : Shape{};
  for (const Expression& extent : map.over) extents.push_back(std::max<int64_t>(extent.integer(scope_), 0));
  if (extents.size() != map.indices.size()) {
    reject({}, "'{}' has {}, and the map names {}", map.target, count_of(std::ssize(extents), "axis", "axes"),
           count_of(std::ssize(map.indices), "index", "indices"));
  }

  PointKernel kernel(map.indices, extents);
  MapBody body;
  for (const std::string& index : map.indices) body.take("long long", index, index);
  const std::vector<std::string_view> words = identifiers(map.code.text);
  std::set<std::string_view> used(words.begin(), words.end());
  // A macro in the prelude may name things on the code's behalf.
  if (spec_.prelude && contains(spec_.prelude->text, "#define")) {
    for (const std::string_view word : identifiers(spec_.prelude->text)) used.insert(word);
  }
  std::vector<std::string> aliases;
  for (const auto& [name, value] : scope_.values) {
    if (std::holds_alternative<DType>(value)) {
      aliases.push_back(kiln::format("{} = {}", name, to_source(value)));
    } else if (used.contains(name)) {
      const std::string_view type = std::holds_alternative<int64_t>(value) ? "long long" : "real";
      kernel.pass(type, name, value);
      body.take(type, name, name);
    }
  }
  for (size_t i = 0; i < scope_.tensors.size(); ++i) {
    if (!used.contains(scope_.tensors[i].name)) continue;
    body.take_tensor(scope_.tensors[i], whole_view(i, scope_), target == nullptr && is_writable(i), kernel);
  }

  std::string statement = kiln::format("kiln_body({})", join(body.values));
  if (target != nullptr) {
    const size_t index = target - scope_.tensors.data();
    require_writable(index);
    kernel.pass(pointer_to(target->dtype, true), "kiln_target", whole_view(index, scope_));
    std::vector<std::string> terms;
    for (size_t axis = 0; axis < target->strides.size(); ++axis) {
      kernel.pass("long long", kiln::format("kiln_stride{}", axis), target->strides[axis]);
      terms.push_back(kiln::format("{} * kiln_stride{}", map.indices[axis], axis));
    }
    statement =
        kiln::format("kiln::store(kiln_target[{}], {})", terms.empty() ? "kiln_point" : join(terms, " + "), statement);
  }

  KernelSource source{.name = "kiln_map", .label = kiln::format("map {}({})", map.target, join(map.indices))};
  source.interface = aliases;
  std::ranges::copy(kernel.parameters, std::back_inserter(source.interface));
  source.fragments.push_back(
      generated(kiln::format("#include <kiln/map.cuh>\nusing {};\n", join(aliases, ";\nusing "))));
  if (spec_.prelude) source.fragments.push_back(written(*spec_.prelude));
  // The inner braces let the code declare a name that the spec also has.
  source.fragments.push_back(
      generated(kiln::format("__device__ inline {} kiln_body({}) {{ {{\n",
                             target != nullptr ? cuda_name(real_of(target->dtype)) : "void", join(body.parameters))));
  source.fragments.push_back(written(map.code));
  source.fragments.push_back(generated("} }\n" + kernel.source(source.name, statement)));
  add_generated(std::move(source), element_count(extents), std::move(kernel.arguments));
}

void Planner::add_assignment(const View& to, const Argument& from) {
  std::vector<std::string> indices;
  for (size_t axis = 0; axis < to.shape.size(); ++axis) indices.push_back(kiln::format("i{}", axis));
  PointKernel kernel(indices, to.shape);
  const auto element = [&](const std::string& name, const View& view, bool writable) {
    kernel.pass(pointer_to(view.dtype, writable), name, view);
    std::string offset = "0";
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      kernel.pass("long long", kiln::format("{}_stride{}", name, axis), view.strides[axis]);
      offset += kiln::format(" + {} * {}_stride{}", indices[axis], name, axis);
    }
    return kiln::format("{}[{}]", name, offset);
  };

  const auto* view = std::get_if<View>(&from.value);
  if (view == nullptr) kernel.pass(cuda_name(real_of(to.dtype)), "value", from.value);
  const std::string value = view != nullptr ? kiln::format("kiln::load({})", element("from", *view, false)) : "value";
  const std::string statement = kiln::format("kiln::store({}, {})", element("to", to, true), value);
  KernelSource source{
      .name = "kiln_assign",
      .label = kiln::format("{} {}", view != nullptr ? "copy to" : "fill", scope_.tensors[to.tensor].name)};
  source.interface = kernel.parameters;
  source.fragments = {generated("#include <kiln/map.cuh>\n" + kernel.source(source.name, statement))};
  add_generated(std::move(source), element_count(to.shape), std::move(kernel.arguments));
}

void Planner::add_generated(KernelSource source, int64_t elements, std::vector<Argument> arguments) {
  if (elements == 0) return;
  source.where = step_->where;
  // A prelude's helpers need no __device__, and 940 is the warning for a missing return.
  source.options = {"-default-device", "--diag-error=940"};
  const auto blocks = static_cast<uint32_t>(std::min<int64_t>((elements - 1) / threads_per_block + 1, 1 << 20));
  emit(Launch{.kernel = intern(std::move(source)),
              .geometry = {.grid = {blocks}, .block = {threads_per_block}},
              .arguments = std::move(arguments)});
}

}  // namespace kiln
