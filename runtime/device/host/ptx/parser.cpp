#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "base/text.hpp"
#include "device/host/ptx/lexer.hpp"

namespace kiln::ptx {
namespace {

constexpr uint64_t largest_variable = uint64_t{1} << 40;

bool is_space(std::string_view word) {
  return word == "reg" || word == "param" || word == "local" || word == "shared" || word == "global" || word == "const";
}

/// All that comes before a variable's name.
Variable take_type(Lexer& lexer, Variable variable = {}) {
  while (lexer.peek().starts_with('.')) {
    for (const std::string_view word : lexer.take_modifiers()) {
      const auto bits = parse_integer(word.substr(std::min(word.find_first_of("123456789"), word.size())));
      if (word == "align") {
        variable.alignment = std::clamp<uint64_t>(lexer.take_integer(), 1, 1 << 20);
      } else if (word == "attribute") {
        lexer.skip_past(")");
      } else if (is_space(word) && variable.space.empty()) {
        variable.space = word;
      } else if (word.ends_with("16x2")) {
        variable.element_bytes = 4;
      } else if (bits && !word.starts_with('v')) {
        variable.element_bytes = std::clamp<int64_t>(*bits / 8, 1, 16);
      }
    }
  }
  variable.alignment = std::max(variable.alignment, variable.element_bytes);
  return variable;
}

void flatten(const Operand& operand, std::vector<Operand>& values) {
  if (operand.kind != Operand::Kind::list) values.push_back(operand);
  for (const Operand& item : operand.items) flatten(item, values);
}

/// The name, the extents and the initial values.
Variable take_variable(Lexer& lexer, Variable variable) {
  variable.name = lexer.take();
  variable.bytes = variable.element_bytes;
  while (lexer.accept("[")) {
    const uint64_t extent = lexer.peek() == "]" ? 0 : lexer.take_integer();
    if (extent > largest_variable / std::max<uint64_t>(variable.bytes, 1)) lexer.refuse();
    variable.bytes *= extent;
    lexer.expect("]");
  }
  if (lexer.accept("=")) flatten(lexer.take_operand(), variable.initial);
  variable.bytes = std::max(variable.bytes, variable.initial.size() * variable.element_bytes);
  return variable;
}

void place_at(uint64_t& end, Variable& variable) {
  variable.offset = align_up(end, variable.alignment);
  end = variable.offset + variable.bytes;
}

std::vector<Variable> take_parameters(Lexer& lexer, uint64_t& end) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(")) return parameters;
  while (!lexer.accept(")")) {
    if (!parameters.empty()) lexer.expect(",");
    place_at(end, parameters.emplace_back(take_variable(lexer, take_type(lexer))));
  }
  return parameters;
}

Function take_function(Lexer& lexer) {
  Function function{.is_kernel = lexer.take() == ".entry"};
  function.results = take_parameters(lexer, function.parameter_bytes);
  function.name = lexer.take();
  function.parameters = take_parameters(lexer, function.parameter_bytes);
  while (lexer.peek() != "{" && !lexer.peek().empty()) {
    const std::string_view word = lexer.take();
    if (word == ";") return function;
    if (word == ".pragma") lexer.skip_past(";");
  }
  function.body = lexer.take_braces();
  return function;
}

class BodyParser {
 public:
  BodyParser(const Function& function, Module& module) : lexer_(function.body), module_(module) {
    const auto kind = function.is_kernel ? Operand::Kind::parameter : Operand::Kind::frame;
    for (const Variable& variable : function.results) declare(variable, kind);
    for (const Variable& variable : function.parameters) declare(variable, kind);
    body_.frame_bytes = scopes_[0].frame_end = function.is_kernel ? 0 : function.parameter_bytes;
  }

  Body parse() {
    while (!lexer_.peek().empty()) take_item();
    // Only now, since a branch may come before its label.
    for (size_t i = 0; i < body_.statements.size(); ++i) {
      Statement& statement = body_.statements[i];
      if (statement.guard) resolve(*statement.guard, scope_of_[i]);
      for (Operand& operand : statement.operands) resolve(operand, scope_of_[i]);
    }
    return std::move(body_);
  }

 private:
  struct Scope {
    size_t parent = 0;
    uint64_t frame_end = 0;
    std::unordered_map<std::string_view, Operand> names;
    std::map<std::string_view, uint32_t> families;  ///< the size of each register of `%r<100>`, by `%r`
  };

  void take_item() {
    if (lexer_.accept("{")) {
      scopes_.push_back({scope_, scopes_[scope_].frame_end});
      scope_ = scopes_.size() - 1;
    } else if (lexer_.accept("}")) {
      scope_ = scopes_[scope_].parent;
    } else if (lexer_.accept(".loc")) {
      take_site();
    } else if (lexer_.accept(".pragma")) {
      lexer_.skip_past(";");
    } else if (lexer_.peek().starts_with('.')) {
      take_declarations();
    } else if (!lexer_.accept(";")) {
      take_statement();
    }
  }

  void take_site() {
    const auto take_position = [&] { return Position{lexer_.take_integer(), lexer_.take_integer(), lexer_.take()}; };
    const Position position = take_position();
    Site site{std::get<0>(position), static_cast<int>(std::get<1>(position))};
    if (lexer_.accept(",")) {
      lexer_.skip_past("inlined_at");
      site.caller = latest_site_[take_position()];
    }
    // Line 0 is for code that the compiler made, which is best left to the line before it.
    if (site.line == 0) return;
    site_ = latest_site_[position] = module_.sites.size();
    module_.sites.push_back(site);
  }

  void declare(const Variable& variable, Operand::Kind kind) {
    scopes_[scope_].names[variable.name] = {
        .kind = kind, .value = variable.offset, .bytes = static_cast<uint32_t>(variable.bytes)};
  }

  Operand new_register(uint64_t bytes) {
    return {.kind = Operand::Kind::reg, .index = body_.registers++, .bytes = static_cast<uint32_t>(bytes)};
  }

  void take_declarations() {
    const Variable type = take_type(lexer_);
    Scope& scope = scopes_[scope_];
    do {
      Variable variable = take_variable(lexer_, type);
      if (lexer_.accept("<")) {
        lexer_.skip_past(">");
        scope.families[variable.name] = variable.bytes;
      } else if (type.space == "reg") {
        scope.names[variable.name] = new_register(variable.bytes);
      } else if (type.space == "local" || type.space == "param") {
        place_at(scope.frame_end, variable);
        body_.frame_bytes = std::max(body_.frame_bytes, scope.frame_end);
        declare(variable, Operand::Kind::frame);
      } else {
        module_.variables[variable.name] = variable;
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void take_statement() {
    Statement statement{.site = site_, .is_inline = lexer_.is_inline()};
    if (lexer_.accept("@")) statement.guard = lexer_.take_operand();
    const std::string_view word = lexer_.take();
    if (!lexer_.accept(":")) {
      statement.modifiers = split(word, '.');
      statement.opcode = statement.modifiers[0];
      if (statement.opcode.empty()) lexer_.refuse();
      statement.modifiers.erase(statement.modifiers.begin());
      for (const std::string_view modifier : lexer_.take_modifiers()) statement.modifiers.push_back(modifier);
      statement.operands = lexer_.take_list(";");
    } else if (lexer_.accept(".branchtargets")) {
      scopes_[scope_].names[word] = {.kind = Operand::Kind::list, .items = lexer_.take_list(";")};
      return;
    } else if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) {
      return lexer_.skip_past(";");
    } else {
      statement.operands = {scopes_[scope_].names[word] = {.kind = Operand::Kind::label, .index = body_.labels++}};
    }
    body_.statements.push_back(std::move(statement));
    scope_of_.push_back(scope_);
  }

  const Operand* find(std::string_view name, size_t innermost) {
    const std::string_view family = name.substr(0, name.find_last_not_of("0123456789") + 1);
    for (size_t at = innermost;; at = scopes_[at].parent) {
      Scope& scope = scopes_[at];
      if (const auto found = scope.names.find(name); found != scope.names.end()) return &found->second;
      if (const auto found = scope.families.find(family); found != scope.families.end() && family != name) {
        return &(scope.names[name] = new_register(found->second));
      }
      if (at == 0) return nullptr;
    }
  }

  void resolve(Operand& operand, size_t scope) {
    for (Operand& item : operand.items) resolve(item, scope);
    const Operand* found = operand.kind == Operand::Kind::symbol ? find(operand.name, scope) : nullptr;
    if (found == nullptr) return;
    std::tie(operand.kind, operand.index, operand.bytes) = std::tie(found->kind, found->index, found->bytes);
    operand.value += found->value;
    for (const Operand& target : found->items) {
      if (const Operand* label = find(target.name, scope)) operand.items.push_back(*label);
    }
  }

  using Position = std::tuple<uint64_t, uint64_t, std::string_view>;

  Lexer lexer_;
  Module& module_;
  Body body_;
  std::vector<Scope> scopes_{1};
  size_t scope_ = 0;
  std::vector<size_t> scope_of_;  ///< for each statement
  uint32_t site_ = 0;
  std::map<Position, uint32_t> latest_site_;
};

}  // namespace

Module parse_module(std::string_view text) {
  Module module;
  bool is_extern = false;
  for (Lexer lexer(text); !lexer.peek().empty();) {
    const std::string_view word = lexer.peek();
    if (word == ".entry" || word == ".func") {
      Function function = take_function(lexer);
      if (Function& known = module.functions[function.name]; known.body.empty()) known = std::move(function);
    } else if (word.starts_with('.') && is_space(word.substr(1))) {
      const Variable variable = take_variable(lexer, take_type(lexer, {.is_extern = is_extern}));
      module.variables[variable.name] = variable;
    } else if (lexer.accept(".file")) {
      const uint64_t file = lexer.take_integer();
      if (lexer.peek().size() < 2) lexer.refuse();
      module.files[file] = lexer.peek().substr(1, lexer.peek().size() - 2);
    } else if (word == "{") {
      lexer.take_braces();
    } else {
      is_extern = lexer.take() == ".extern";
    }
  }
  return module;
}

Body parse_body(const Function& function, Module& module) { return BodyParser(function, module).parse(); }

}  // namespace kiln::ptx
