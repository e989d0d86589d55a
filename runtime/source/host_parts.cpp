#include "source/host_parts.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "source/shims.hpp"

namespace kiln {
namespace {

constexpr std::array<std::string_view, 5> device_marks{"__global__", "__device__", "__constant__", "__shared__",
                                                       "__managed__"};
constexpr std::array<std::string_view, 5> unevaluating{"decltype", "sizeof", "noexcept", "requires", "alignof"};

bool is_marked(const Declaration& found) {
  return std::ranges::any_of(device_marks, [&](std::string_view mark) { return found.has(mark); });
}

bool is_function(const Declaration& found) { return found.kind == Declaration::Kind::function; }
bool is_constexpr(const Declaration& found) { return found.has("constexpr") || found.has("consteval"); }

bool is_defaulted(const Declaration& function) {
  const Tokens tokens = function.tokens;
  return tokens.size() > 2 && (tokens.end()[-2] == "default" || tokens.end()[-2] == "delete");
}

/// Whether what it names is const, and not only what that points to.
bool is_const_object(const Declaration& found) {
  const auto name = std::ranges::find(found.tokens, found.name().data(), &std::string_view::data);
  const auto last = std::find_if(std::make_reverse_iterator(name), found.tokens.rend(),
                                 [](std::string_view token) { return token == "*" || token == "const"; });
  return last != found.tokens.rend() && *last == "const";
}

/// All of a function but its definition.
Tokens head_of(const Declaration& found) { return found.tokens.first(found.tokens.size() - found.definition.size()); }

/// The commonest signs that a declaration is of no use to device code. They only save the compiler a pass.
bool names_host_type(Tokens tokens) {
  constexpr auto standard =
      std::to_array<std::string_view>({"string", "vector", "ostream", "istream", "map", "chrono", "function", "hash"});
  constexpr auto of_torch = std::to_array<std::string_view>({"Tensor", "TensorOptions", "ScalarType", "IntArrayRef"});
  for (size_t at = 2; at < tokens.size(); ++at) {
    if (tokens[at - 1] != "::") continue;
    const std::string_view space = tokens[at - 2];
    const bool is_torch = space == "torch" || space == "at" || space == "c10";
    if (space == "std" ? has_token(standard, tokens[at]) : is_torch && has_token(of_torch, tokens[at])) return true;
  }
  return false;
}

bool extends_library(const Declaration& found) {
  constexpr std::array<std::string_view, 4> spaces{"std", "cuda", "cub", "thrust"};
  const std::string_view outermost = std::string_view(found.space).substr(0, found.space.find(':'));
  return has_token(spaces, outermost.empty() && !found.qualifiers.empty() ? found.qualifiers[0] : outermost);
}

/// The end of the operand of the `decltype`, or its like, at `at`.
size_t end_of_operand(Tokens tokens, size_t at) {
  size_t end = at + 1;
  if (end < tokens.size() && tokens[end] == "(") end = skip_brackets(tokens, end);
  if (tokens[at] == "requires" && end < tokens.size() && tokens[end] == "{") return skip_brackets(tokens, end);
  // `sizeof *x` needs no brackets.
  return tokens[at] == "sizeof" && end == at + 1 ? at + 3 : end;
}

/// NVRTC refuses a `throw` even in a constexpr function. A trap ends a constant's evaluation just as that would.
void replace_throws(std::span<std::string_view> body) {
  for (size_t at = 0; at < body.size(); ++at) {
    if (body[at] != "throw") continue;
    size_t end = at + 1;
    while (end < body.size() && !contains(";,:)}", body[end])) {
      end = contains("([{", body[end]) ? skip_brackets(body, end) : end + 1;
    }
    std::ranges::fill(body.first(std::min(end, body.size())).subspan(at), "");
    body[at] = "__trap()";
  }
}

}  // namespace

HostCodeFilter::HostCodeFilter(const Preprocessed& source, std::vector<Declaration> declarations,
                               const ReachRules& rules)
    : source_(source), rules_(rules) {
  for (const Preprocessed::Inclusion& header : source.inclusions()) {
    has_host_code_ |= header.is_system && is_host_header(header.name);
    has_template_library_ |= header.is_system && is_template_library(header.name);
  }
  for (Declaration& declaration : declarations) add_part(std::move(declaration), std::nullopt, 0);
  classify();
  index_parts();
  note_uses(tokenise(rules.roots));
  note_uses(source.pragma_words());
  // A range-for and a structured binding call these.
  note_uses(tokenise("begin() end() get()"));
  for (size_t i = 0; i < parts_.size(); ++i) {
    if (!parts_[i].owner && is_root(parts_[i])) pending_.push_back(i);
  }
  follow_uses();
  keep_what_may_matter();
}

void HostCodeFilter::add_part(Declaration declaration, std::optional<size_t> owner, int depth) {
  constexpr int deepest_class = 64;
  const size_t index = parts_.size();
  const bool has_members =
      declaration.kind == Declaration::Kind::type && !declaration.has("enum") && depth < deepest_class;
  auto members = find_declarations(has_members ? declaration.body.value_or(Tokens{}) : Tokens{});
  parts_.push_back({std::move(declaration), owner});
  if (owner) parts_[*owner].members.push_back(index);
  if (!members) return;
  for (Declaration& member : *members) add_part(std::move(member), index, depth + 1);
}

void HostCodeFilter::classify() {
  // A definition need not repeat the marks of its prototype.
  std::map<std::pair<std::string_view, size_t>, int> undefined_marked;
  const auto signature = [](const Declaration& found) {
    return std::pair{found.name(), split_at_commas(found.parameters).size()};
  };
  for (const Part& part : parts_) {
    const Declaration& found = part.declaration;
    if (is_function(found) && is_marked(found)) undefined_marked[signature(found)] += found.body ? -1 : 1;
  }
  for (Part& part : parts_) {
    const Declaration& found = part.declaration;
    if (is_marked(found)) continue;
    if (is_function(found) && !is_defaulted(found)) {
      const bool is_only_host = found.has("__host__") || has_token(found.definition, "<<<");
      const bool inherits_mark = found.body && !part.owner && undefined_marked[signature(found)] > 0;
      // `const dim3 block(WIDTH);` looks like a function.
      part.is_dispensable =
          !part.owner && !found.body && !is_constexpr(found) && is_const_object(found) && !found.has("__host__");
      part.is_host_function = !is_constexpr(found) && !part.is_dispensable &&
                              (is_only_host || !(rules_.unmarked_is_device || inherits_mark));
      has_host_code_ |= is_only_host || (!rules_.unmarked_is_device && (found.body || part.is_host_function));
    } else if (found.kind == Declaration::Kind::variable && !is_constexpr(found) &&
               (!part.owner || found.has("static"))) {
      part.is_host_variable = !is_const_object(found) && !rules_.unmarked_is_device;
      part.is_dispensable = !part.owner || part.is_host_variable;
      has_host_code_ |= part.is_host_variable;
    } else {
      part.is_dispensable = !part.owner && (found.kind == Declaration::Kind::alias || found.tokens[0] == "using");
    }
  }
}

void HostCodeFilter::index_parts() {
  std::set<std::string_view> classes;
  for (const Part& part : parts_) {
    const Declaration& found = part.declaration;
    if (found.kind == Declaration::Kind::type) classes.insert(found.name());
    if (found.has("__global__")) kernels_.insert(found.name());
    if (!found.is_specialisation && !part.owner) primaries_.insert(found.names.begin(), found.names.end());
  }
  for (size_t i = 0; i < parts_.size(); ++i) {
    Declaration& found = parts_[i].declaration;
    const auto owner =
        std::ranges::find_if(found.qualifiers, [&](std::string_view name) { return classes.contains(name); });
    const bool is_outside_class = owner != found.qualifiers.end() && !parts_[i].owner;
    if (parts_[i].is_host_function || parts_[i].is_host_variable) {
      // The class has declared it already, unless it is a specialisation.
      if (!is_outside_class || found.is_specialisation) host_parts_.emplace(found.name(), i);
    } else if (parts_[i].owner ||
               (found.kind == Declaration::Kind::instantiation && !(rules_.is_linked && is_marked(found)))) {
      continue;
    } else if (is_outside_class) {
      // What looks like its class may be a namespace of the same name.
      if (found.is_specialisation) reached_by_.emplace(found.name(), i);
      reached_by_.emplace(*owner, i);
      found.names = {*owner};
    } else {
      for (const std::string_view name : found.names) reached_by_.emplace(name, i);
    }
  }
}

/// Whether it may matter although no device code of the files names it.
bool HostCodeFilter::is_root(const Part& part) const {
  const Declaration& found = part.declaration;
  const std::string_view first = found.tokens[0];
  if (is_toolkit_macro(first)) return true;
  if (part.is_host_function || part.is_host_variable) return false;
  if (found.kind == Declaration::Kind::other)
    return first == "_Pragma" || first == "asm" || (first == "using" && !names_host_type(found.tokens));
  if (rules_.is_linked && is_marked(found)) return true;
  if (found.kind == Declaration::Kind::instantiation || found.has("__global__")) return false;
  if (found.is_specialisation && (extends_library(found) || !primaries_.contains(found.name())))
    return found.name() != "hash";
  // A library's templates find functions by their arguments' namespaces.
  const bool may_be_found = has_template_library_ && is_function(found) && found.qualifiers.empty() &&
                            !found.parameters.empty() &&
                            (is_marked(found) || (is_constexpr(found) && !names_host_type(found.tokens)));
  return may_be_found || found.name() == "operator";
}

void HostCodeFilter::note_uses(Tokens tokens) {
  size_t operand_end = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const std::string_view word = tokens[at];
    if (!is_identifier(word)) continue;
    if (has_token(unevaluating, word)) operand_end = std::max(operand_end, end_of_operand(tokens, at));
    const bool is_call = at + 1 < tokens.size() && (tokens[at + 1] == "(" || tokens[at + 1] == "<");
    if (is_call) called_.insert(word);
    if (at < operand_end && inspected_.insert(word).second) {
      for (auto [entry, end] = host_parts_.equal_range(word); entry != end; ++entry) pending_.push_back(entry->second);
    }
    const bool is_member =
        at > 1 && tokens[at - 1] == "." && tokens[at - 2] != "." && (at + 1 == tokens.size() || tokens[at + 1] != "::");
    if (is_member || !used_.insert(word).second) continue;
    for (auto [entry, end] = reached_by_.equal_range(word); entry != end; ++entry) pending_.push_back(entry->second);
  }
}

void HostCodeFilter::follow_uses() {
  while (!pending_.empty()) {
    const size_t index = pending_.back();
    pending_.pop_back();
    const Part& part = parts_[index];
    if (part.fate != Fate::goes || (part.owner && parts_[*part.owner].fate == Fate::goes)) continue;
    if (part.is_dispensable && names_host_type(part.declaration.tokens)) {
      dispensed_.insert(part.declaration.name());
    } else if (part.is_host_function && !is_toolkit_macro(part.declaration.tokens[0])) {
      keep_declared(index);
    } else {
      keep(index);
    }
  }
}

void HostCodeFilter::keep(size_t index) {
  Part& part = parts_[index];
  part.fate = Fate::stays;
  const std::string_view* next = part.declaration.tokens.data();
  for (const size_t member : part.members) {
    const Declaration& found = parts_[member].declaration;
    note_uses({next, found.tokens.data()});
    next = found.tokens.data() + found.tokens.size();
    // A virtual function is part of the layout.
    const bool is_host = parts_[member].is_host_function || parts_[member].is_host_variable;
    if (!is_host || inspected_.contains(found.name()) || found.has("virtual") || found.has("override"))
      pending_.push_back(member);
  }
  note_uses({next, part.declaration.tokens.data() + part.declaration.tokens.size()});
}

/// For a host function whose type matters.
void HostCodeFilter::keep_declared(size_t index) {
  const Declaration& found = parts_[index].declaration;
  const Tokens head = head_of(found);
  if (kernels_.contains(found.name()) || (names_host_type(head) && !found.has("virtual"))) return;
  constexpr std::array<std::string_view, 2> arrow{"-", ">"};
  if (found.has("auto") && std::ranges::search(head, arrow).empty() && !has_token(found.definition, "<<<"))
    return keep(index);
  parts_[index].fate = Fate::loses_body;
  note_uses(head);
}

bool HostCodeFilter::is_self_sufficient(Tokens tokens, const std::set<std::string_view>& staying) const {
  return !names_host_type(tokens) && std::ranges::none_of(tokens, [&](std::string_view word) {
    return primaries_.contains(word) && !staying.contains(word);
  });
}

/// Assertions about what stays, and the host functions that might win a call, so that such a call is an error.
void HostCodeFilter::keep_what_may_matter() {
  std::set<std::string_view> staying = names_that_stay(true);
  for (Part& part : parts_) {
    const bool asserts = !part.owner && part.declaration.tokens[0] == "static_assert";
    if (asserts && is_self_sufficient(part.declaration.tokens, staying)) part.fate = Fate::stays;
  }
  for (const auto& [name, index] : host_parts_) staying.insert(parts_[index].is_host_function ? name : "");
  for (const auto& [name, index] : host_parts_) {
    Part& part = parts_[index];
    if (!part.is_host_function || part.fate != Fate::goes || (part.owner && parts_[*part.owner].fate == Fate::goes))
      continue;
    const bool is_special = name == "operator" || (part.owner && parts_[*part.owner].declaration.name() == name);
    if (kernels_.contains(name) || !(is_special || called_.contains(name))) continue;
    part.is_dispensable = is_self_sufficient(head_of(part.declaration), staying);
    if (part.is_dispensable) part.fate = Fate::loses_body;
  }
}

std::vector<std::string_view> HostCodeFilter::edited() const {
  std::vector<std::string_view> tokens(source_.tokens().begin(), source_.tokens().end());
  const auto part_of = [&](Tokens some) {
    return some.empty() ? std::span<std::string_view>() : std::span(tokens).subspan(position_of(some[0]), some.size());
  };
  for (const Part& part : parts_) {
    const Declaration& found = part.declaration;
    if (part.owner && parts_[*part.owner].fate == Fate::goes) continue;
    if (part.fate == Fate::goes) std::ranges::fill(part_of(found.tokens), "");
    if (part.fate == Fate::goes || !is_function(found) || is_marked(found)) continue;
    for (std::string_view& word : part_of(head_of(found))) {
      const bool wants_body =
          word == "inline" || word == "__inline__" || word == "__forceinline__" || (word == "static" && !part.owner);
      if (word == "__host__" || (wants_body && part.fate == Fate::loses_body)) word = "";
    }
    if (part.fate == Fate::stays && is_constexpr(found)) replace_throws(part_of(found.definition));
    if (part.fate == Fate::stays || found.definition.empty()) continue;
    std::ranges::fill(part_of(found.definition), "");
    part_of(found.definition)[0] = ";";
  }
  return tokens;
}

bool HostCodeFilter::dispense_with(const Location& in_unit) {
  bool is_found = false;
  for (Part& part : parts_) {
    if (!part.is_dispensable || part.fate == Fate::goes) continue;
    // Another constant of the same name might take its place unnoticed.
    if (part.declaration.kind == Declaration::Kind::variable && reached_by_.count(part.declaration.name()) > 1)
      continue;
    const Tokens head = head_of(part.declaration);
    const Location first = source_.place_of(position_of(head.front()));
    if (first.file != in_unit.file || first.line > in_unit.line ||
        source_.place_of(position_of(head.back())).line < in_unit.line)
      continue;
    part.fate = Fate::goes;
    dispensed_.insert(part.declaration.names.begin(), part.declaration.names.end());
    is_found = true;
  }
  return is_found;
}

std::set<std::string_view> HostCodeFilter::names_that_stay(bool with_incomplete_types) const {
  std::set<std::string_view> names;
  for (const Part& part : parts_) {
    if (part.owner || (has_host_code_ && part.fate == Fate::goes)) continue;
    if (part.declaration.kind == Declaration::Kind::type && !part.declaration.body && !with_incomplete_types) continue;
    names.insert(part.declaration.names.begin(), part.declaration.names.end());
  }
  return names;
}

std::optional<Location> HostCodeFilter::find_host_function(std::string_view name) const {
  for (auto [entry, end] = host_parts_.equal_range(name); entry != end; ++entry) {
    const Part& part = parts_[entry->second];
    if (part.is_host_function && part.declaration.body)
      return source_.place_of(position_of(part.declaration.tokens[0]));
  }
  return std::nullopt;
}

}  // namespace kiln
