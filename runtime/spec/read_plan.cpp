#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "spec/reader.hpp"

namespace kiln {
namespace {

/// The keys of a library step, separated by spaces.
struct Routine {
  std::string_view name;
  std::string_view tensors;
  std::string_view optional;
};

constexpr std::array<Routine, 7> routines{{
    {"gemm", "a b c", "alpha beta transpose_a transpose_b"},
    {"syrk", "a c", "alpha beta transpose_a lower"},
    {"cholesky", "a", "upper"},
    {"cholesky_solve", "l b", "upper"},
    {"solve_triangular", "l b", "transpose side upper"},
    {"copy", "from to", ""},
    {"fill", "tensor", "value"},
}};

std::vector<StepSpec> read_steps(const Node& node, const Reader& reader);

Expression read_tensor_operand(const Node& node, std::string_view what, const Reader& reader) {
  Expression operand = reader.expression(node, what);
  const bool named = operand.root().kind == Term::Kind::name || operand.root().kind == Term::Kind::subscript;
  reader.require_tensor(named ? operand.root().text : operand.text(), node.where);
  return operand;
}

std::vector<Named<Snippet>> read_defines(const Node* node) {
  std::vector<Named<Snippet>> defines;
  if (node == nullptr) return defines;
  if (node->is_list()) {
    for (const Node* item : node->items("'defines'")) {
      defines.push_back({item->text("a define"), read_snippet(*item, "a define")});
    }
  } else {
    for (const auto& [name, where, value] : node->entries("'defines'")) {
      const bool empty = value->kind == Node::Kind::null;
      defines.push_back({name, empty ? Snippet{"1", where} : read_snippet(*value, "a define")});
    }
  }
  for (const auto& [name, value] : defines) {
    if (!is_identifier(name)) reject(value.where, "'{}' cannot name a macro", name);
  }
  return defines;
}

KernelSpec read_kernel(const Node& node, const Reader& reader) {
  const Fields fields(node, "a kernel step",
                      {"kernel", "when", "source", "code", "grid", "block", "args", "shared", "defines", "options",
                       "include_dirs", "constants", "cluster", "cooperative"});
  KernelSpec kernel{.name = read_snippet(fields.at("kernel"), "'kernel'"),
                    .grid = reader.expressions(fields.at("grid"), "'grid'", 1, 3),
                    .block = reader.expressions(fields.at("block"), "'block'", 1, 3),
                    .shared = reader.optional(fields, "shared"),
                    .defines = read_defines(fields.find("defines")),
                    .cooperative = fields.flag("cooperative")};
  if (const Node* source = fields.find("source")) kernel.source = read_snippet(*source, "'source'");
  if (const Node* code = fields.find("code")) kernel.code = read_snippet(*code, "'code'");
  if (kernel.source.has_value() == kernel.code.has_value()) {
    reject(node.where, "a kernel step needs either 'source' (a file) or 'code' (inline), and not both");
  }
  if (const Node* cluster = fields.find("cluster")) kernel.cluster = reader.expressions(*cluster, "'cluster'", 1, 3);

  for (const Node* item : fields.items("args")) {
    const Node null{.kind = Node::Kind::scalar, .where = item->where, .scalar = "null"};
    kernel.args.push_back(reader.expression(item->kind == Node::Kind::null ? null : *item, "'args'"));
  }
  for (const Node* item : fields.items("options")) kernel.options.push_back(item->text("an option"));
  for (const Node* item : fields.items("include_dirs")) kernel.include_dirs.push_back(read_path(*item, "a folder"));
  for (const Node::Entry& entry : fields.entries("constants")) {
    kernel.constants.push_back({entry.name, read_tensor_operand(*entry.value, "'constants'", reader)});
  }
  return kernel;
}

MapSpec read_map(const Node& node, Reader reader) {
  const Fields fields(node, "a map step", {"map", "when", "over", "code"});
  const Node& head = fields.at("map");
  const std::string_view text = trim(head.text("'map'"));
  const size_t open = text.find('(');
  if (open == std::string_view::npos || !text.ends_with(')')) {
    reject(head.where, "'map' names a tensor and its indices, as in out(b, i), or only indices, as in (b)");
  }

  MapSpec map{.target = std::string(trim(text.substr(0, open))), .code = read_snippet(fields.at("code"), "'code'")};
  const std::vector<std::string_view> indices = split_arguments(text.substr(open + 1, text.size() - open - 2));
  if (!map.target.empty()) {
    reader.require_tensor(map.target, head.where);
    if (const Node* over = fields.find("over")) reject(over->where, "a map of '{}' takes no 'over'", map.target);
  } else if (!indices.empty() || fields.find("over") != nullptr) {
    map.over = reader.expressions(fields.at("over"), "'over'", indices.size(), indices.size());
  }
  for (const std::string_view index : indices) reader.declare(map.indices.emplace_back(index), "map index", head.where);
  return map;
}

CallSpec read_call(const Node& node, const Routine& routine, const Reader& reader) {
  const std::string what = kiln::format("a {} step", routine.name);
  const Fields step(node, what, {std::string(routine.name), "when"});
  const std::vector<std::string_view> tensors = split(routine.tensors, ' ');
  std::vector<std::string> keys(tensors.begin(), tensors.end());
  for (const std::string_view key : identifiers(routine.optional)) keys.emplace_back(key);

  const Fields fields(step.at(routine.name), what, keys);
  CallSpec call{.routine = std::string(routine.name)};
  for (const std::string& key : keys) {
    const bool is_tensor = std::ranges::count(tensors, key) > 0;
    const Node* value = is_tensor || key == "value" ? &fields.at(key) : fields.find(key);
    const std::string quoted = kiln::format("'{}'", key);
    if (value == nullptr) continue;
    if (key == "side") {
      call.right_side = value->text(quoted) == "right";
      if (!call.right_side && value->scalar != "left") reject(value->where, "'side' is left or right");
    } else {
      call.arguments[key] = is_tensor ? read_tensor_operand(*value, quoted, reader) : reader.expression(*value, quoted);
    }
  }
  return call;
}

LoopSpec read_loop(const Node& node, Reader reader) {
  const Fields fields(node, "a for step", {"for", "when", "range", "let", "steps"});
  LoopSpec loop{.variable = fields.at("for").text("'for'"),
                .range = reader.expressions(fields.at("range"), "'range'", 1, 3)};
  reader.declare(loop.variable, "loop variable", node.where);
  for (const Node::Entry& entry : fields.entries("let")) {
    loop.lets.push_back({entry.name, reader.expression(*entry.value, "'let'")});
    reader.declare(entry.name, "loop variable", entry.where);
  }
  loop.steps = read_steps(fields.at("steps"), reader);
  return loop;
}

/// The key that says what a step is.
const std::string& kind_of_step(const Node& node) {
  std::vector<std::string> kinds{"kernel", "map", "for"};
  for (const Routine& routine : routines) kinds.emplace_back(routine.name);
  for (const Node::Entry& entry : node.entries("a step")) {
    if (std::ranges::count(kinds, entry.name) > 0) return entry.name;
  }
  if (node.children.empty()) reject(node.where, "this step is empty; choose from {}", join(kinds));
  reject(node.where, "unknown step '{}'{}", node.children[0].name, suggestion(node.children[0].name, kinds));
}

StepSpec read_step(const Node& node, const Reader& reader) {
  StepSpec step{.where = node.where};
  const std::string& kind = kind_of_step(node);
  if (kind == "kernel") {
    step.action = read_kernel(node, reader);
  } else if (kind == "map") {
    step.action = read_map(node, reader);
  } else if (kind == "for") {
    step.action = read_loop(node, reader);
  } else {
    step.action = read_call(node, *find_named(routines, kind), reader);
  }
  if (const auto* when = find_named(node.children, "when")) step.when = reader.expression(*when->value, "'when'");
  return step;
}

std::vector<StepSpec> read_steps(const Node& node, const Reader& reader) {
  std::vector<StepSpec> steps;
  for (const Node* item : node.items("'steps'")) steps.push_back(read_step(*item, reader));
  return steps;
}

}  // namespace

PlanSpec read_plan(const Fields& fields, const Location& where, Reader reader) {
  PlanSpec plan{.where = where};
  for (const Node::Entry& entry : fields.entries("temps")) {
    plan.temps.push_back(reader.tensor(entry, Role::temp));
    reader.declare(entry.name, "temp", entry.where);
  }
  for (const Node::Entry& entry : fields.entries("errors")) {
    if (find_named(plan.temps, entry.name) == nullptr) {
      reject(entry.where, "'errors' names '{}', which is not one of this plan's temps{}", entry.name,
             suggestion(entry.name, names_of(plan.temps)));
    }
    plan.errors.push_back({entry.name, read_snippet(*entry.value, "an error's message")});
  }
  if (const Node* prelude = fields.find("prelude")) plan.prelude = read_snippet(*prelude, "'prelude'");
  plan.steps = read_steps(fields.at("steps"), reader);
  return plan;
}

}  // namespace kiln
