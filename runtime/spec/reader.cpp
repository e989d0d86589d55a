#include "spec/reader.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "os/files.hpp"

namespace kiln {
namespace {

constexpr std::string_view built_in = "built-in name";

bool is_tensor_kind(std::string_view kind) { return kind == "input" || kind == "output" || kind == "temp"; }

}  // namespace

Reader::Reader(const Limits& limits) : limits_(limits) {
  for (const char* name : {"T", "real", "true", "false", "null", "sm_count", "arch", "max_shared", "on_host"}) {
    kinds_[name] = built_in;
  }
}

void Reader::declare(const std::string& name, const std::string& what, const Location& where) {
  if (!is_identifier(name)) {
    reject(where, "'{}' cannot name a {}: use letters, digits and underscores, and no digit first", name, what);
  }
  const auto [earlier, fresh] = kinds_.emplace(name, what);
  if (!fresh) reject(where, "the {} '{}' clashes with the {} '{}'", what, name, earlier->second, name);
}

void Reader::declare(const Problem& problem) {
  const auto add = [&](const std::string& name, const char* what) {
    if (const auto* constant = find_named(constants_, name)) {
      reject(constant->value.where(), "the constant '{}' clashes with the {} '{}'", name, what, name);
    }
    kinds_[name] = what;
  };
  for (const DimSpec& dim : problem.dims) add(dim.name, "dim");
  for (const ScalarSpec& scalar : problem.scalars) add(scalar.name, "scalar");
  for (const TensorSpec& input : problem.inputs) add(input.name, "input");
  for (const TensorSpec& output : problem.outputs) add(output.name, "output");
}

void Reader::read_constants(const Fields& fields) {
  for (const auto& [name, where, value] : fields.entries("constants")) {
    constants_.push_back({name, expression(*value, kiln::format("the constant '{}'", name))});
    declare(name, "constant", where);
  }
}

std::string_view Reader::kind_of(const std::string& name) const {
  const auto found = kinds_.find(name);
  return found != kinds_.end() ? std::string_view(found->second) : "";
}

void Reader::require_tensor(const std::string& name, const Location& where) const {
  if (is_tensor_kind(kind_of(name))) return;
  std::vector<std::string> tensors;
  for (const auto& [other, kind] : kinds_) {
    if (is_tensor_kind(kind)) tensors.push_back(other);
  }
  reject(where, "'{}' is not a tensor{}", name, suggestion(name, tensors));
}

Expression Reader::expression(const Node& node, std::string_view what) const {
  Expression parsed(node.text(what), node.where, limits_);
  for (const std::string& name : parsed.names()) {
    if (kinds_.contains(name) || parse_dtype(name) || named_number(name)) continue;
    std::vector<std::string> known = dtype_names();
    for (const auto& entry : kinds_) known.push_back(entry.first);
    reject(node.where, "unknown name '{}' in {}{}", name, what, suggestion(name, known));
  }
  return parsed;
}

Expression Reader::optional(const Fields& fields, std::string_view key) const {
  const Node* node = fields.find(key);
  return node != nullptr ? expression(*node, kiln::format("'{}'", key)) : Expression{};
}

std::vector<Expression> Reader::expressions(const Node& node, std::string_view what, size_t fewest, size_t most) const {
  std::vector<Expression> list;
  for (const Node* item : node.items(what)) list.push_back(expression(*item, what));
  if (list.size() < fewest || list.size() > most) {
    reject(node.where, "{} takes {} values, not {}", what,
           fewest == most ? std::to_string(most) : kiln::format("{} to {}", fewest, most), list.size());
  }
  return list;
}

TensorSpec Reader::tensor(const Node::Entry& entry, Role role) const {
  TensorSpec tensor{.name = entry.name, .where = entry.where};
  const Node* shape = entry.value.get();
  if (shape->is_map()) {
    std::vector<std::string> keys{"shape", "strides", "dtype"};
    if (role != Role::temp) keys.emplace_back("init");
    if (role == Role::output) keys.insert(keys.end(), {"atol", "rtol", "mismatches", "equal_nan", "floor"});
    const Fields fields(*entry.value, kiln::format("the tensor '{}'", entry.name), keys);
    shape = &fields.at("shape");
    if (const Node* node = fields.find("strides")) {
      const size_t rank = shape->items("'shape'").size();
      tensor.strides = expressions(*node, kiln::format("'strides' of '{}'", entry.name), rank, rank);
    }
    tensor.dtype = optional(fields, "dtype");
    if (const Node* node = fields.find("init")) tensor.init = init(*node);
    tensor.atol = tolerance(fields.find("atol"), "'atol'");
    tensor.rtol = tolerance(fields.find("rtol"), "'rtol'");
    tensor.mismatches = optional(fields, "mismatches");
    tensor.equal_nan = fields.flag("equal_nan");
    tensor.floor = optional(fields, "floor");
  }
  tensor.shape = expressions(*shape, kiln::format("the shape of '{}'", entry.name), 0, SIZE_MAX);
  if (std::ssize(tensor.shape) > limits_.rank) {
    reject(shape->where, "'{}' has {} axes, and {} is the most (--max-rank)", entry.name, tensor.shape.size(),
           limits_.rank);
  }
  if (role == Role::input && !tensor.init) tensor.init = InitSpec{.where = entry.where};
  return tensor;
}

InitSpec Reader::init(const Node& node) const {
  using enum InitSpec::Kind;
  InitSpec init{.where = node.where};
  // In the order of InitSpec::Kind.
  const std::vector<std::string> kinds{"normal", "uniform",     "integers",    "constant",    "file",
                                       "fan_in", "permutation", "csr_offsets", "csr_indices", "values"};
  if (node.is_scalar()) {
    init.kind = static_cast<InitSpec::Kind>(std::ranges::find(kinds, node.scalar) - kinds.begin());
    if (init.kind == normal || init.kind == fan_in || init.kind == permutation) return init;
    reject(node.where,
           "'init' is normal, fan_in or permutation, or a map with one of {}; for example {{uniform: [0, 1]}}",
           join(kinds));
  }
  std::vector<std::string> keys = kinds;
  keys.insert(keys.end(), {"sorted", "offsets"});
  const Fields fields(node, "'init'", keys);
  const auto given = [&](const std::string& kind) { return fields.find(kind) != nullptr; };
  if (std::ranges::count_if(kinds, given) != 1) reject(node.where, "'init' takes exactly one of {}", join(kinds));

  const auto kind = std::ranges::find_if(kinds, given);
  init.kind = static_cast<InitSpec::Kind>(kind - kinds.begin());
  init.sorted = fields.flag("sorted");
  if (init.sorted && (init.kind == file || init.kind == values)) {
    reject(node.where, "'sorted' is for generated values, not {}", init.kind == file ? "a file's" : "a table's");
  }
  if (given("offsets") != (init.kind == csr_indices)) reject(node.where, "'csr_indices' and 'offsets' go together");
  if (init.kind == csr_indices) {
    init.offsets = fields.at("offsets").text("'offsets'");
    with_error_suffix("; declare the offsets before the indices", [&] { require_tensor(init.offsets, node.where); });
  }
  if (init.kind == file) {
    init.path = read_path(fields.at("file"), "'file'");
  } else if (init.kind == values) {
    for (const Node* level = &fields.at(*kind); level != nullptr && level->is_list();) {
      init.table_shape.push_back(std::ssize(level->children));
      level = level->children.empty() ? nullptr : level->children[0].value.get();
    }
    read_table(fields.at(*kind), 0, init);
  } else {
    const size_t count = init.kind < constant ? 2 : 1;
    init.numbers = expressions(fields.at(*kind), kiln::format("'{}'", *kind), count, count);
  }
  return init;
}

void Reader::read_table(const Node& node, size_t axis, InitSpec& init) const {
  if (axis == init.table_shape.size()) return init.numbers.push_back(expression(node, "an entry of 'values'"));
  if (!node.is_list() || std::ssize(node.children) != init.table_shape[axis]) {
    reject(node.where, "this must be a list of {}, like the first at its depth in 'values'", init.table_shape[axis]);
  }
  for (const Node::Entry& item : node.children) read_table(*item.value, axis + 1, init);
}

ToleranceSpec Reader::tolerance(const Node* node, std::string_view what) const {
  ToleranceSpec by_dtype;
  if (node == nullptr) return by_dtype;
  if (node->is_map()) {
    for (const Node::Entry& entry : node->children) {
      by_dtype[read_dtype(entry.name, entry.where)] = expression(*entry.value, what);
    }
  } else {
    for (const DTypeInfo& info : dtype_table()) {
      if (is_floating(info.dtype)) by_dtype[info.dtype] = expression(*node, what);
    }
  }
  return by_dtype;
}

Snippet read_snippet(const Node& node, std::string_view what) { return {node.text(what), node.where}; }

std::string read_path(const Node& node, std::string_view what) {
  return path_in(folder_of(node.where.file), node.text(what));
}

DType read_dtype(const std::string& name, const Location& where) {
  if (const auto dtype = parse_dtype(name)) return *dtype;
  reject(where, "unknown dtype '{}'{}", name, suggestion(name, dtype_names()));
}

}  // namespace kiln
