#include <algorithm>
#include <array>

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "base/tokens.hpp"
#include "plan/planner.hpp"

namespace kiln {
namespace {

/// The text's value if it is an expression whose names are all known.
std::optional<Value> try_evaluate(const std::string& text, const Location& where, const Scope& scope,
                                  const Limits& limits) {
  Expression expression;
  try {
    expression = Expression(text, where, limits);
  } catch (const Error&) {
    if (std::ssize(text) > limits.expression_bytes) throw;
    return std::nullopt;
  }
  // A literal keeps its spelling, which C++ gives a type to: 0xffffffff, true, half.
  const Term& root = expression.root();
  if (root.kind == Term::Kind::constant && !contains(text, "_")) return std::nullopt;
  if (root.kind == Term::Kind::name && !scope.values.contains(root.text)) {
    const auto dtype = parse_dtype(root.text);
    return dtype && (name_of(*dtype) == root.text || !is_identifier(root.text)) ? std::optional<Value>(*dtype)
                                                                                : std::nullopt;
  }
  for (const std::string& name : expression.names()) {
    const bool constant = parse_dtype(name) || name == "true" || name == "false";
    if (!constant && !scope.values.contains(name) && find_named(scope.tensors, name) == nullptr) return std::nullopt;
  }
  return expression.value(scope);
}

std::string replace_names(const std::string& text, const Scope& scope) {
  std::string result;
  size_t done = 0;
  for (const std::string_view word : identifiers(text)) {
    const auto found = scope.values.find(word);
    if (found == scope.values.end()) continue;
    const size_t at = word.data() - text.data();
    result.append(text, done, at - done).append(to_source(found->second));
    done = at + word.size();
  }
  return result.append(text, done);
}

/// `name<A, B>` with each template argument specialised, and so with any parameter types after it.
std::string specialise_name(const Snippet& name, const Scope& scope, const Limits& limits) {
  const auto [text, overload] = split_overload(trim(name.text));
  if (!overload.empty()) {
    return specialise_name({std::string(text), name.where}, scope, limits) +
           replace_names(std::string(overload), scope);
  }
  const size_t open = text.find('<');
  const std::string_view base = trim(text.substr(0, open));
  if (!is_identifier(replace_all(std::string(base), "::", "_")) || (base != text && !text.ends_with('>'))) {
    reject(name.where, "'{}' is not a kernel's name; write name or name<T, N>", text);
  }
  if (open == std::string_view::npos) return std::string(base);
  std::vector<std::string> arguments;
  for (const std::string_view argument : split_arguments(text.substr(open + 1, text.size() - open - 2))) {
    arguments.push_back(specialise(std::string(argument), name.where, scope, limits));
  }
  return kiln::format("{}<{}>", base, join(arguments));
}

Dim3 evaluate_extent(const std::vector<Expression>& extents, std::string_view what, int64_t least, const Scope& scope) {
  std::array<uint32_t, 3> values{1, 1, 1};
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const int64_t value = extents[axis].integer(scope);
    if (value < least || value > INT32_MAX) {
      reject(extents[axis].where(), "{} {} is {}, and must be from {} to {}", what, "xyz"[axis], value, least,
             INT32_MAX);
    }
    values.at(axis) = static_cast<uint32_t>(value);
  }
  return {values[0], values[1], values[2]};
}

Argument evaluate_argument(const Expression& expression, const Scope& scope) {
  return expression.with_context([&] {
    const Term& root = expression.root();
    Argument argument{.text = expression.text(),
                      .reinterpret = root.kind == Term::Kind::call && root.text == "reinterpret"};
    if (argument.reinterpret) {
      argument.value = evaluate_view(root.operands[0], scope);
    } else if (is_view(root, scope)) {
      argument.value = evaluate_view(root, scope);
    } else if (root.text != "null") {
      argument.value = evaluate(root, scope);
    }
    return argument;
  });
}

ArgumentBytes evaluate_tensor_map(const TensorMapSpec& spec, const Scope& scope) {
  const auto integers = [&](const std::vector<Expression>& expressions) {
    Shape values;
    for (const Expression& expression : expressions) values.push_back(expression.integer(scope));
    return values;
  };
  const auto bytes = [&](const Expression& expression) { return expression ? expression.integer(scope) : 0; };
  return spec.tensor.with_context([&] {
    const View view = evaluate_view(spec.tensor.root(), scope);
    const TensorMap map = map_of(view, {.box = integers(spec.box),
                                        .element_strides = integers(spec.element_strides),
                                        .swizzle = bytes(spec.swizzle),
                                        .interleave = bytes(spec.interleave),
                                        .l2_promotion = bytes(spec.l2_promotion),
                                        .nan_fill = spec.nan_fill});
    return tensor_map_argument(view.tensor, view.byte_offset(), map);
  });
}

/// Adds the path of each member that an argument names, once, and after that of its struct.
void list_members(const ArgumentSpec& argument, const std::string& path, std::vector<std::string>& paths) {
  if (const auto* list = std::get_if<ArgumentSpec::List>(&argument.value)) {
    for (const ArgumentSpec& item : list->items) list_members(item, path, paths);
  } else if (const auto* members = std::get_if<ArgumentSpec::Members>(&argument.value)) {
    for (size_t i = 0; i < members->names.size(); ++i) {
      const std::string inner = path + "." + members->names[i];
      if (std::ranges::count(paths, inner) == 0) paths.push_back(inner);
      list_members(members->values[i], inner, paths);
    }
  }
}

}  // namespace

std::vector<Argument> evaluate_arguments(const std::vector<ArgumentSpec>& specs, const Scope& scope) {
  std::vector<Argument> arguments;
  for (const ArgumentSpec& spec : specs) {
    Argument& argument = arguments.emplace_back(Argument{spec.text});
    std::visit(Overloaded{[&](const Expression& expression) { argument = evaluate_argument(expression, scope); },
                          [&](const ArgumentSpec::List& list) {
                            argument.value = Argument::List{evaluate_arguments(list.items, scope)};
                          },
                          [&](const ArgumentSpec::Members& members) {
                            argument.value =
                                Argument::Members{members.names, evaluate_arguments(members.values, scope)};
                          },
                          [&](const TensorMapSpec& map) { argument.value = evaluate_tensor_map(map, scope); }},
               spec.value);
  }
  return arguments;
}

std::string specialise(const std::string& text, const Location& where, const Scope& scope, const Limits& limits) {
  if (const auto value = try_evaluate(text, where, scope, limits)) return to_source(*value);
  return replace_names(text, scope);
}

KernelSource source_of(const KernelSpec& kernel) {
  KernelSource source{.where = kernel.name.where, .options = kernel.options, .include_dirs = kernel.include_dirs};
  if (kernel.code) source.fragments = {{Fragment::Kind::inline_code, kernel.code->text, kernel.code->where}};
  if (kernel.source) source.fragments = {{Fragment::Kind::file, kernel.source->text, kernel.source->where}};
  for (const auto& [path, where] : kernel.link) source.linked.push_back({Fragment::Kind::file, path, where});
  source.compiler = kernel.compiler;
  for (size_t i = 0; i < kernel.args.size(); ++i) list_members(kernel.args[i], std::to_string(i), source.members);
  return source;
}

void Planner::add(const KernelSpec& kernel) {
  Launch launch{.geometry = {.grid = evaluate_extent(kernel.grid, "grid", 0, scope_),
                             .cooperative = kernel.cooperative,
                             .dependent = kernel.dependent}};
  Geometry& geometry = launch.geometry;
  if (geometry.grid.x == 0 || geometry.grid.y == 0 || geometry.grid.z == 0) return;
  geometry.block = evaluate_extent(kernel.block, "block", 1, scope_);
  if (!kernel.cluster.empty()) geometry.cluster = evaluate_extent(kernel.cluster, "cluster", 1, scope_);
  if (kernel.shared) geometry.shared_bytes = kernel.shared.integer(scope_);
  if (geometry.shared_bytes < 0) reject(kernel.shared.where(), "'shared' is {} bytes", geometry.shared_bytes);
  launch.arguments = evaluate_arguments(kernel.args, scope_);

  const std::string specialised = specialise_name(kernel.name, scope_, limits_);
  KernelSource source = source_of(kernel);
  source.label = source.name = specialised;
  for (const auto& [name, value] : kernel.defines) {
    source.defines.push_back({name, specialise(value.text, value.where, scope_, limits_)});
  }
  for (const auto& [symbol, tensor] : kernel.constants) {
    source.symbols.push_back(symbol);
    if (!launch.constants.emplace_back(view_of(tensor)).is_dense()) {
      reject(tensor.where(), "'{}' has gaps, and a __constant__ symbol is filled from dense memory", tensor.text());
    }
  }
  launch.kernel = intern(std::move(source));
  emit(std::move(launch));
}

}  // namespace kiln
