#include <algorithm>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "ops/library.hpp"
#include "spec/reader.hpp"

namespace kiln {
namespace {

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

TensorMapSpec read_tensor_map(const Node& node, const Reader& reader) {
  const Fields fields(node, "a tensor map",
                      {"tensor_map", "box", "element_strides", "swizzle", "interleave", "l2_promotion", "nan_fill"});
  TensorMapSpec map{.tensor = read_tensor_operand(fields.at("tensor_map"), "'tensor_map'", reader),
                    .box = reader.expressions(fields.at("box"), "'box'", 1, 5),
                    .swizzle = reader.optional(fields, "swizzle"),
                    .interleave = reader.optional(fields, "interleave"),
                    .l2_promotion = reader.optional(fields, "l2_promotion"),
                    .nan_fill = fields.flag("nan_fill")};
  if (const Node* strides = fields.find("element_strides")) {
    map.element_strides = reader.expressions(*strides, "'element_strides'", 1, 5);
  }
  return map;
}

ArgumentSpec read_argument(const Node& node, const Reader& reader) {
  if (node.is_list()) {
    ArgumentSpec::List list;
    for (const Node* item : node.items("'args'")) list.items.push_back(read_argument(*item, reader));
    return {list.items.empty() ? "[]" : "[" + list.items[0].text + ", ...]", std::move(list)};
  }
  if (!node.is_map()) {
    const Node null{.kind = Node::Kind::scalar, .where = node.where, .scalar = "null"};
    const Expression expression = reader.expression(node.is_scalar() ? node : null, "'args'");
    return {expression.text(), expression};
  }
  // A struct's member may have this name too, and its value is then a map.
  if (const auto* key = find_named(node.children, "tensor_map"); key != nullptr && key->value->is_scalar()) {
    return {"{tensor_map: " + key->value->scalar + "}", read_tensor_map(node, reader)};
  }
  ArgumentSpec::Members members;
  for (const auto& [name, where, value] : node.children) {
    if (!is_identifier(name)) reject(where, "'{}' cannot name a member of a struct", name);
    members.names.push_back(name);
    members.values.push_back(read_argument(*value, reader));
  }
  return {"{" + join(members.names) + "}", std::move(members)};
}

/// The keys that a kernel step and a launcher's share.
void read_source_and_args(const Fields& fields, const Reader& reader, KernelSpec& kernel) {
  if (const Node* source = fields.find("source")) kernel.source = read_snippet(*source, "'source'");
  if (const Node* code = fields.find("code")) kernel.code = read_snippet(*code, "'code'");
  kernel.defines = read_defines(fields.find("defines"));
  for (const Node* item : fields.items("args")) kernel.args.push_back(read_argument(*item, reader));
  for (const Node* item : fields.items("options")) kernel.options.push_back(item->text("an option"));
  for (const Node* item : fields.items("include_dirs")) kernel.include_dirs.push_back(read_path(*item, "a folder"));
}

/// `kind` is "call" or "torch".
LauncherSpec read_launcher(const Node& node, const std::string& kind, const Reader& reader) {
  std::vector<std::string> keys{kind, "when", "source", "code", "returns", "defines", "options", "include_dirs"};
  if (kind == "call") keys.emplace_back("args");
  const Fields fields(node, kiln::format("a {} step", kind), keys);
  const Node& head = fields.at(kind);
  LauncherSpec launcher{.function = {.name = {.where = head.where}}, .has_args = fields.find("args") != nullptr};
  if (kind == "torch") launcher.body = read_snippet(head, "'torch'");
  if (kind == "call" && head.kind != Node::Kind::null) launcher.function.name.text = head.text("'call'");
  read_source_and_args(fields, reader, launcher.function);
  const int sources = int{launcher.function.source.has_value()} + int{launcher.function.code.has_value()};
  if (sources > 1 || (sources == 0 && kind == "call")) {
    reject(node.where, "a {} step takes either 'source' (a file) or 'code' (inline), and not both", kind);
  }
  if (fields.find("returns") != nullptr) launcher.returns.emplace();
  for (const Node* item : fields.items("returns"))
    launcher.returns->push_back(read_tensor_operand(*item, "'returns'", reader));
  return launcher;
}

KernelSpec read_kernel(const Node& node, const Reader& reader) {
  const Fields fields(node, "a kernel step",
                      {"kernel", "when", "source", "code", "grid", "block", "args", "shared", "defines", "options",
                       "include_dirs", "constants", "cluster", "cooperative", "dependent", "link", "compiler"});
  KernelSpec kernel{.name = read_snippet(fields.at("kernel"), "'kernel'"),
                    .grid = reader.expressions(fields.at("grid"), "'grid'", 1, 3),
                    .block = reader.expressions(fields.at("block"), "'block'", 1, 3),
                    .shared = reader.optional(fields, "shared"),
                    .cooperative = fields.flag("cooperative"),
                    .dependent = fields.flag("dependent")};
  read_source_and_args(fields, reader, kernel);
  if (kernel.source.has_value() == kernel.code.has_value()) {
    reject(node.where, "a kernel step needs either 'source' (a file) or 'code' (inline), and not both");
  }
  if (const Node* cluster = fields.find("cluster")) kernel.cluster = reader.expressions(*cluster, "'cluster'", 1, 3);
  for (const Node* item : fields.items("link")) kernel.link.push_back(read_snippet(*item, "'link'"));
  if (const Node* compiler = fields.find("compiler")) {
    kernel.compiler = compiler->text("'compiler'");
    if (kernel.compiler != "nvrtc" && kernel.compiler != "nvcc") reject(compiler->where, "'compiler' is nvrtc or nvcc");
  }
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

/// The keys under `kind`, in a step of the form `kind: {keys}`.
Fields fields_of_step(const Node& node, std::string_view kind, const std::vector<std::string>& keys) {
  const std::string what = kiln::format("a {} step", kind);
  return {Fields(node, what, {std::string(kind), "when"}).at(kind), what, keys};
}

std::string read_word(const Node* node, const StepKey& key) {
  const std::vector<std::string_view> choices = split(key.choices, ' ');
  if (node == nullptr) return std::string(choices.front());
  const std::string& word = node->text(kiln::format("'{}'", key.name));
  if (std::ranges::count(choices, word) == 0)
    reject(node->where, "'{}' is {}", key.name, join_choices({choices.begin(), choices.end()}));
  return word;
}

CallSpec read_call(const Node& node, const StepForm& form, const Reader& reader) {
  const Fields fields = fields_of_step(node, form.name, names_of(form.keys));
  CallSpec call{.form = &form};
  for (const StepKey& key : form.keys) {
    const std::string name(key.name);
    if (key.kind == StepKey::Kind::word) {
      call.words[name] = read_word(fields.find(name), key);
    } else if (key.kind != StepKey::Kind::number) {
      call.arguments[name] = read_tensor_operand(fields.at(name), kiln::format("'{}'", name), reader);
    } else if (fields.find(name) != nullptr) {
      call.arguments[name] = reader.optional(fields, name);
    }
  }
  return call;
}

CopySpec read_copy(const Node& node, const Reader& reader) {
  const Fields fields = fields_of_step(node, "copy", {"from", "to"});
  return {read_tensor_operand(fields.at("from"), "'from'", reader),
          read_tensor_operand(fields.at("to"), "'to'", reader)};
}

FillSpec read_fill(const Node& node, const Reader& reader) {
  const Fields fields = fields_of_step(node, "fill", {"tensor", "value"});
  return {read_tensor_operand(fields.at("tensor"), "'tensor'", reader),
          reader.expression(fields.at("value"), "'value'")};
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
  std::vector<std::string> kinds{"kernel", "call", "torch", "map", "for", "copy", "fill"};
  for (const StepForm& form : library_step_forms()) kinds.emplace_back(form.name);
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
  } else if (kind == "call" || kind == "torch") {
    step.action = read_launcher(node, kind, reader);
  } else if (kind == "map") {
    step.action = read_map(node, reader);
  } else if (kind == "for") {
    step.action = read_loop(node, reader);
  } else if (kind == "copy") {
    step.action = read_copy(node, reader);
  } else if (kind == "fill") {
    step.action = read_fill(node, reader);
  } else {
    step.action = read_call(node, *find_named(library_step_forms(), kind), reader);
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

void for_each_step(const std::vector<StepSpec>& steps, const std::function<void(const StepSpec&)>& visit) {
  for (const StepSpec& step : steps) {
    visit(step);
    if (const auto* loop = std::get_if<LoopSpec>(&step.action)) for_each_step(loop->steps, visit);
  }
}

PlanSpec read_plan(const Fields& fields, const Location& where, Reader reader) {
  PlanSpec plan{.where = where, .constants = reader.constants()};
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
  const Node* body = fields.find("torch");
  if (body != nullptr && fields.find("steps") != nullptr) reject(body->where, "give 'torch' or 'steps', not both");
  if (body != nullptr) {
    const LauncherSpec launcher{.function = {.name = {.where = body->where}}, .body = read_snippet(*body, "'torch'")};
    plan.steps = {{.where = body->where, .action = launcher}};
  } else {
    plan.steps = read_steps(fields.at("steps"), reader);
  }
  return plan;
}

}  // namespace kiln
