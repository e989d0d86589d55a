#include "verify/repair/kernel_code.hpp"

#include <algorithm>

#include "base/handle.hpp"
#include "base/text.hpp"
#include "base/tokens.hpp"
#include "verify/diagnosis/code_operations.hpp"

namespace kiln {
namespace {

constexpr std::string_view narrow_integers = "short char int8_t uint8_t int16_t uint16_t";
constexpr std::string_view wide_integers = "int long signed unsigned size_t uint int32_t uint32_t int64_t uint64_t";
constexpr std::string_view narrow_reals = "half __half __nv_bfloat16 nv_bfloat16 T scalar_t";
constexpr std::string_view qualifiers = "const constexpr static extern volatile register __shared__ __restrict__";

ValueType value_type_named(std::string_view word) {
  if (is_among(word, narrow_integers) || is_among(word, wide_integers)) return ValueType::integer;
  return is_among(word, narrow_reals) || is_among(word, "float double") ? ValueType::real : ValueType::unknown;
}

ValueType common_value_type(const KernelExpression& left, const KernelExpression& right) {
  return left.number() == ValueType::unknown || right.number() == ValueType::unknown ? ValueType::unknown
                                                                                     : std::max(left.type, right.type);
}

/// Most functions give what they are given, and conversions have their result in their name.
ValueType result_type(std::string_view function, const std::vector<KernelExpression>& arguments) {
  if (function.starts_with("__sync")) return ValueType::unknown;
  if (contains(function, "2int") || function.starts_with("lr")) return ValueType::integer;
  if (contains(function, "float") || contains(function, "half") || function.ends_with('f')) return ValueType::real;
  const size_t value = contains(function, "shfl") ? 1 : 0;
  return value < arguments.size() ? arguments[value].number() : ValueType::unknown;
}

class KernelReader {
  using Kind = KernelExpression::Kind;

 public:
  KernelReader(std::string_view source, std::string_view kernels) : tokens_(code_tokens(source)) {
    // A name keeps its namespaces.
    for (std::string_view& token : tokens_) {
      std::string_view before(source.begin(), token.begin());
      if (!before.ends_with("::")) continue;
      while (!before.empty() && (before.back() == ':' || is_word_character(before.back()))) before.remove_suffix(1);
      token = {before.end(), token.end()};
    }
    while (next_ < tokens_.size()) {
      if (const std::string_view word = tokens_[next_++]; is_among(word, "__global__ __device__"))
        attempt([&] { read_function(word == "__global__" ? std::optional(kernels) : std::nullopt); });
    }
  }

  KernelCode code;

 private:
  [[nodiscard]] std::string_view peek(size_t ahead = 0) const {
    return next_ + ahead < tokens_.size() ? tokens_[next_ + ahead] : "";
  }
  bool accept(std::string_view token) { return peek() == token && ++next_ > 0; }
  [[noreturn]] static void refuse() { fail(Status::unsupported, {}, "the code cannot be read"); }
  void expect(std::string_view token) {
    if (!accept(token)) refuse();
  }
  [[nodiscard]] std::string_view text_from(size_t first) const {
    return {tokens_[first].begin(), tokens_[next_ - 1].end()};
  }
  [[nodiscard]] Handle<int> nest() {
    constexpr int deepest = 100;
    if (depth_ == deepest) refuse();
    ++depth_;
    return {0, [this](int) { --depth_; }};
  }
  /// Goes to the next of these tokens that is outside brackets.
  void skip_to(std::string_view endings) {
    while (!is_among(peek(), endings)) {
      if (peek().empty()) refuse();
      next_ = is_among(peek(), "( [ {") ? skip_brackets(tokens_, next_) : next_ + 1;
    }
  }

  void read_function(std::optional<std::string_view> kernels) {
    const std::string_view mark = tokens_[next_ - 1];
    for (skip_to("( ; = { constexpr"); peek() == "(" && tokens_[next_ - 1].starts_with("__"); skip_to("( ; = {"))
      next_ = skip_brackets(tokens_, next_);
    KernelCode::Function function{tokens_[next_ - 1], value_type_named(tokens_[next_ - std::min<size_t>(next_, 2)])};
    if (kernels && !has_token(tokenise(*kernels), function.name)) return;
    visible_.clear();
    for (expect("("); !accept(")"); accept(",")) {
      const size_t first = next_;
      if (starts_declaration()) read_declarator(read_type());
      skip_to(", )");
      function.takes_references = function.takes_references || (next_ > first && contains(text_from(first), "&"));
    }
    if (peek() != "{") return;
    function.parameters = visible_;
    if (!kernels) function.device_mark = mark;
    in_body_ = true;
    const Handle<int> body(0, [this](int) { in_body_ = false; });
    read_statement(false);
    code.functions.push_back(function);
  }

  [[nodiscard]] bool starts_declaration() const {
    const size_t name = is_among(peek(1), "* &") ? 2 : 1;
    return is_among(peek(), qualifiers) || (value_type_named(peek()) != ValueType::unknown && peek(1) != "(") ||
           (is_identifier(peek()) && is_identifier(peek(name)));
  }

  /// The words before a declaration's first name or star.
  Tokens read_type() {
    const size_t first = next_;
    for (bool is_named = false;; ++next_) {
      if (is_among(peek(), qualifiers)) continue;
      if (is_named && value_type_named(peek()) == ValueType::unknown) break;
      if (!is_identifier(peek())) refuse();
      is_named = true;
    }
    return Tokens(tokens_).subspan(first, next_ - first);
  }

  void read_declarator(Tokens type) {
    KernelVariable variable;
    for (const std::string_view word : type) variable.type = std::max(variable.type, value_type_named(word));
    if (const std::string_view last = type.back(); is_among(last, "float2 float3 float4 double2 int2 int3 int4")) {
      variable.component_type = value_type_named(last.substr(0, last.size() - 1));
      variable.components = std::string_view("xyzw").substr(0, last.back() - '0');
    }
    const bool is_reference = accept("&");
    for (; peek() == "*" || is_among(peek(), qualifiers); ++next_) variable.axes += int{peek() == "*"};
    const size_t first = next_;
    variable.name = peek();
    if (!is_identifier(variable.name)) return;
    for (++next_; peek() == "["; next_ = skip_brackets(tokens_, next_)) ++variable.axes;
    std::erase_if(visible_, [&](const KernelVariable& hidden) { return hidden.name == variable.name; });

    if (in_body_ && accept("=") && !is_reference) {
      const size_t clauses = code.clauses.size();
      read_clause(", ; )", variable.axes == 0 ? variable.type : ValueType::unknown, first);
      const KernelExpression* value = code.clauses.size() > clauses ? &code.clauses.back().expression : nullptr;
      if (value != nullptr && has_token(type, "auto")) variable.type = value->type, variable.axes = value->axes;
      // It may be the length of an array, or a template's argument.
      variable.is_constant = has_token(type, "constexpr") || (has_token(type, "const") && value != nullptr &&
                                                              variable.type != ValueType::real && is_constant(*value));
      if (variable.is_constant) code.clauses.resize(clauses);
    }
    const auto is_narrow = [](auto word) { return is_among(word, narrow_integers) || is_among(word, narrow_reals); };
    if (in_body_ && std::ranges::any_of(type, is_narrow) &&
        !contains({type.back().end(), variable.name.begin()}, "*")) {
      const auto named = std::ranges::find_if_not(type, [](auto word) { return is_among(word, qualifiers); });
      code.narrow_variables.emplace_back(std::string_view(named->begin(), type.back().end()), variable);
    }
    visible_.push_back(variable);
  }

  [[nodiscard]] bool is_constant(const KernelExpression& node) const {
    const KernelVariable* variable = node.kind == Kind::name ? find_named(visible_, node.word) : nullptr;
    return variable != nullptr ? variable->is_constant
                               : !contains(node.text, ".") &&
                                     std::ranges::all_of(node.operands, [&](auto& each) { return is_constant(each); });
  }

  /// Up to one of `endings`. Its quote starts at the token `quoted`.
  void read_clause(std::string_view endings, ValueType wanted, size_t quoted) {
    const size_t first = next_;
    KernelExpression expression;
    const bool is_read = !attempt([&] { expression = read_assignment(); }) && is_among(peek(), endings);
    if (is_read) {
      code.clauses.push_back(
          {std::move(expression), wanted, text_from(quoted), visible_, statements_, code.functions.size()});
    }
    next_ = first;
    skip_to(endings);
  }

  /// Declarations or expressions, with commas between them.
  void read_list(std::string_view ending) {
    const Tokens type = starts_declaration() ? read_type() : Tokens();
    for (const std::string endings = ", " + std::string(ending); !accept(ending); accept(",")) {
      type.empty() ? read_clause(endings, ValueType::unknown, next_) : read_declarator(type);
      skip_to(endings);
    }
  }

  void read_loop(bool is_in_block) {
    const size_t first = next_;
    const size_t clauses = code.clauses.size();
    const std::vector<KernelVariable> outer = visible_;
    const bool is_for = tokens_[next_++] == "for";
    expect("(");
    const size_t end = skip_brackets(tokens_, next_ - 1);
    if (end > tokens_.size()) refuse();
    if (!is_for || has_token(Tokens(tokens_).subspan(next_, end - next_), ";")) {
      if (is_for) read_list(";");
      const size_t condition = next_;
      read_clause("; )", ValueType::unknown, next_);
      if (next_ > condition) code.loop_conditions.push_back(text_from(condition));
      if (accept(";")) read_list(")");
    }
    next_ = end;
    read_statement(false);
    visible_ = outer;
    if (is_in_block) add_loop(first, clauses);
  }

  /// The statement that was just read, from its first token and its first clause.
  void add_loop(size_t first, size_t clauses) {
    KernelCode::Loop& loop = code.loops.emplace_back(text_from(first), std::vector<KernelVariable>());
    for (const KernelCode::Clause& clause : std::span(code.clauses).subspan(clauses)) {
      if (clause.expression.kind != Kind::assignment) continue;
      const KernelVariable* result = find_named(visible_, clause.expression.operands[0].text);
      if (result != nullptr && result->axes == 0 && find_named(loop.results, result->name) == nullptr)
        loop.results.push_back(*result);
    }
  }

  void read_statement(bool is_in_block) {
    const auto nested = nest();
    ++statements_;
    while (peek().starts_with('#') || accept("else") || accept("do")) next_ += size_t{peek().starts_with('#')};
    if (accept("{")) {
      const std::vector<KernelVariable> outer = visible_;
      while (!accept("}")) read_statement(true);
      visible_ = outer;
    } else if (is_among(peek(), "for while")) {
      // After a block, a `while` may be the end of a `do`.
      read_loop(is_in_block && (peek() == "for" || tokens_[next_ - 1] != "}"));
    } else if (accept("if")) {
      const size_t first = next_ - 1;
      const size_t clauses = code.clauses.size();
      const bool is_decided = accept("constexpr");
      expect("(");
      is_decided ? skip_to(")") : read_clause(")", ValueType::unknown, next_);
      expect(")");
      const bool guards_loop = is_in_block && peek() == "for";
      read_statement(false);
      if (peek() == "else") read_statement(false);
      if (guards_loop) add_loop(first, clauses);
    } else if (accept("switch")) {
      skip_to("{");
      next_ = skip_brackets(tokens_, next_);
    } else if (is_among(peek(), "asm using typedef struct static_assert assert printf")) {
      skip_to(";");
    } else {
      accept("return");
      read_list(";");
    }
  }

  [[nodiscard]] KernelExpression from(size_t first, KernelExpression node) const {
    node.text = text_from(first);
    return node;
  }

  KernelExpression read_assignment() {
    const auto nested = nest();
    const size_t first = next_;
    KernelExpression left = read_binary(1);
    if (accept("?")) {
      KernelExpression chosen = read_assignment();
      expect(":");
      KernelExpression other = read_assignment();
      return from(first, {Kind::choice, common_value_type(chosen, other), "?", {left, chosen, other}});
    }
    if (!is_among(peek(), "= += -= *= /= %= &= |= ^= <<= >>=")) return left;
    return from(first, {Kind::assignment, left.number(), tokens_[next_++], {left, read_assignment()}});
  }

  KernelExpression read_binary(int least_precedence) {
    const size_t first = next_;
    KernelExpression left = read_unary();
    // A chain of operators is as deep as it is long.
    for (std::vector<Handle<int>> nested;;) {
      const CodeOperation* found = find_operation(peek(), 2);
      if (found == nullptr || found->precedence < least_precedence) return left;
      nested.push_back(nest());
      const std::string_view word = tokens_[next_++];
      const KernelExpression right = read_binary(found->precedence + 1);
      const bool is_truth = found->gives == CodeOperation::Gives::boolean;
      left = from(first,
                  {Kind::binary, is_truth ? ValueType::unknown : common_value_type(left, right), word, {left, right}});
    }
  }

  KernelExpression read_unary() {
    const auto nested = nest();
    const size_t first = next_;
    if (is_among(peek(), "- + ! ~ * & ++ --")) {
      const std::string_view word = tokens_[next_++];
      const KernelExpression operand = read_unary();
      return from(first, {Kind::unary, word == "-" ? operand.number() : ValueType::unknown, word, {operand}});
    }
    if (peek() == "(" && (is_among(peek(1), qualifiers) || (peek(2) == "*" && peek(3) == ")") ||
                          (value_type_named(peek(1)) != ValueType::unknown && peek(2) != "("))) {
      next_ = std::min(skip_brackets(tokens_, next_), tokens_.size());
      const std::string_view type = tokens_[next_ - 2];
      return from(first, {Kind::cast, value_type_named(type), type, {read_unary()}});
    }
    KernelExpression node = from(first, read_primary());
    for (std::vector<Handle<int>> chain; is_among(peek(), "[ . -> ++ --"); chain.push_back(nest())) {
      if (accept("[")) {
        node = {Kind::subscript, node.type, "[", {node, read_assignment()}, node.axes - 1};
        expect("]");
      } else if (is_among(tokens_[next_++], ". ->")) {
        if (!is_identifier(peek())) refuse();
        ++next_;
        const KernelVariable* vector = find_named(visible_, node.text);
        const ValueType type = is_among(node.text, "threadIdx blockIdx blockDim gridDim") ? ValueType::integer
                               : vector != nullptr                                        ? vector->component_type
                                                                                          : ValueType::unknown;
        node = type != ValueType::unknown ? KernelExpression{Kind::name, type, text_from(first)}
                                          : KernelExpression{.word = ".", .operands = {node}};
      } else {
        node = {.word = tokens_[next_ - 1], .operands = {node}};
      }
      node = from(first, node);
    }
    return node;
  }

  KernelExpression read_primary() {
    if (accept("(")) {
      const KernelExpression inner = read_assignment();
      expect(")");
      return {Kind::brackets, inner.type, "(", {inner}, inner.axes};
    }
    std::string_view word = peek();
    if (word.empty() || !(is_word_character(word[0]) || word[0] == '.') || word == "sizeof") refuse();
    ++next_;
    if (const auto number = read_number(word); number && !is_among(word, "true false"))
      return {Kind::literal, number->type == CodeNode::Type::real ? ValueType::real : ValueType::integer, word};
    const KernelVariable* variable = find_named(visible_, word);
    if (variable != nullptr) return {Kind::name, variable->type, word, {}, variable->axes};
    // Macros and templates' parameters are mostly sizes.
    const bool is_size = std::ranges::none_of(word, [](char c) { return c >= 'a' && c <= 'z'; });
    if (peek() == "<" && (!is_size || word == "T")) {
      next_ = std::min(skip_brackets(tokens_, next_), tokens_.size());
      if (word == "static_cast") word = tokens_[next_ - 2];
    }
    if (!accept("(")) return {Kind::name, is_size ? ValueType::integer : ValueType::unknown, word};
    std::vector<KernelExpression> arguments;
    for (; !accept(")"); accept(",")) arguments.push_back(read_assignment());
    if (value_type_named(word) != ValueType::unknown && arguments.size() == 1)
      return {Kind::cast, value_type_named(word), word, arguments};
    const KernelCode::Function* own = find_named(code.functions, word);
    return {Kind::call, own != nullptr ? own->type : result_type(word, arguments), word, arguments};
  }

  std::vector<std::string_view> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
  size_t statements_ = 0;
  bool in_body_ = false;
  std::vector<KernelVariable> visible_;
};

}  // namespace

KernelCode read_kernel_code(std::string_view source, std::string_view kernels) {
  return KernelReader(source, kernels).code;
}

}  // namespace kiln
