#include "verify/diagnosis/map_code.hpp"

#include <algorithm>

#include "base/handle.hpp"
#include "base/text.hpp"
#include "verify/diagnosis/code_operations.hpp"

namespace kiln {
namespace {

class CodeParser {
  using Kind = CodeNode::Kind;
  using Type = CodeNode::Type;

 public:
  CodeParser(MapCode& made, const Scope& scope) : made_(made), scope_(scope) {}

  void parse() {
    for (const std::string& index : made_.indices) declare(index, Type::integer);
    const auto of_map = std::exchange(visible_, {});
    for (tokens_ = code_tokens(made_.prelude); next_ < tokens_.size();) read_definition();
    visible_.insert(visible_.end(), of_map.begin(), of_map.end());
    tokens_ = code_tokens(made_.code);
    for (next_ = 0; next_ < tokens_.size();) made_.body.children.push_back(read_statement());
  }

 private:
  struct Name {
    std::string_view word;
    size_t slot = 0;
    const CodeNode* function = nullptr;
  };

  [[nodiscard]] std::string_view peek(size_t ahead = 0) const {
    return next_ + ahead < tokens_.size() ? tokens_[next_ + ahead] : "";
  }
  bool accept(std::string_view token) { return peek() == token && ++next_ > 0; }
  [[noreturn]] void refuse() const { fail(Status::unsupported, {}, "the code cannot be read at '{}'", peek()); }
  void expect(std::string_view token) {
    if (!accept(token)) refuse();
  }
  std::string_view read_name() {
    if (!is_identifier(peek())) refuse();
    return tokens_[next_++];
  }

  /// Gives a node the text from the token at `first` to the last that was read.
  [[nodiscard]] CodeNode from(size_t first, CodeNode node) const {
    if (next_ > first) node.text = {tokens_[first].begin(), tokens_[next_ - 1].end()};
    return node;
  }

  [[nodiscard]] Handle<int> nest() {
    constexpr int deepest = 200;
    if (++depth_ > deepest) refuse();
    return {0, [this](int) { --depth_; }};
  }

  CodeNode declare(std::string_view name, Type type) {
    visible_.push_back({name, made_.variables.size()});
    return made_.variables.emplace_back(
        CodeNode{.kind = Kind::variable, .type = type, .text = name, .word = name, .slot = made_.variables.size()});
  }

  [[nodiscard]] std::optional<Type> type_named(std::string_view word) const {
    if (word == "bool") return Type::boolean;
    if (is_among(word,
                 "int long short char signed unsigned size_t uint int8_t uint8_t int32_t uint32_t int64_t uint64_t"))
      return Type::integer;
    if (is_among(word, "T real float double auto void") || std::ranges::count(type_parameters_, word) > 0)
      return Type::real;
    return std::nullopt;
  }

  std::optional<Type> read_type() {
    std::optional<Type> type;
    for (; type_named(peek()) ||
           is_among(peek(), "const constexpr static inline volatile __device__ __host__ __forceinline__");
         ++next_) {
      if (const auto named = type_named(peek())) type = named;
    }
    return type;
  }

  void read_definition() {
    if (accept(";")) return;
    if (accept("template")) {
      for (expect("<"); !accept(">"); accept(",")) {
        if (!accept("class")) expect("typename");
        type_parameters_.push_back(read_name());
      }
    }
    const size_t first = next_;
    const std::optional<Type> type = read_type();
    if (!type) refuse();
    if (peek(1) == "(") return read_function(read_name(), *type);
    next_ = first;
    made_.body.children.push_back(read_statement());
  }

  /// From its parameters on. Its name is seen only after it, so nothing recurses.
  void read_function(std::string_view name, Type type) {
    const size_t outer = visible_.size();
    CodeNode function{.type = type, .word = name};
    for (expect("("); !accept(")"); accept(",")) {
      const std::optional<Type> of_parameter = read_type();
      if (!of_parameter) refuse();
      function.children.push_back(declare(read_name(), *of_parameter));
    }
    if (accept("->")) function.type = read_type().value_or(type);
    function.children.push_back(read_statement());
    visible_.resize(outer);
    visible_.push_back({.word = name, .function = &made_.functions.emplace_back(std::move(function))});
  }

  CodeNode read_declarator(Type type, bool is_auto) {
    const size_t first = next_;
    const std::string_view name = read_name();
    if (accept("[")) {
      CodeNode array{.kind = Kind::array, .children = {read_expression()}};
      expect("]");
      if (accept("=") || peek() == "{") {
        for (expect("{"); !accept("}"); accept(",")) array.children.push_back(read_assignment());
      }
      array.slot = declare(name, type).slot;
      return from(first, array);
    }
    if (!accept("=")) return declare(name, type), CodeNode{};
    if (accept("[")) {
      while (accept("&") || accept("=")) {
      }
      expect("]");
      return read_function(name, type), CodeNode{};
    }
    CodeNode value = read_assignment();
    CodeNode target = declare(name, is_auto ? value.type : type);
    return from(first, {.kind = Kind::assignment,
                        .type = target.type,
                        .word = "declare",
                        .children = {std::move(target), std::move(value)}});
  }

  /// A declaration or an expression, with its semicolon.
  CodeNode read_simple_statement() {
    const size_t first = next_;
    CodeNode block{.word = "declare"};
    if (const std::optional<Type> type = read_type()) {
      const bool is_auto = tokens_[next_ - 1] == "auto";
      do block.children.push_back(read_declarator(*type, is_auto));
      while (accept(","));
    } else if (peek() != ";") {
      block = {.word = ";", .children = {read_expression()}};
    }
    expect(";");
    return from(first, block);
  }

  CodeNode read_bracketed() {
    expect("(");
    CodeNode inner = read_expression();
    expect(")");
    return inner;
  }

  CodeNode read_statement() {
    const auto nested = nest();
    if (!is_among(peek(), "{ if for while return break continue")) return read_simple_statement();
    const size_t first = next_;
    const size_t outer = visible_.size();
    CodeNode node{.word = tokens_[next_++]};
    std::vector<CodeNode>& parts = node.children;
    if (node.word == "{") {
      while (!accept("}")) parts.push_back(read_statement());
    } else if (node.word == "if") {
      node.kind = Kind::choice;
      parts = {read_bracketed(), read_statement()};
      if (accept("else")) parts.push_back(read_statement());
    } else if (node.word == "while") {
      node.kind = Kind::loop;
      parts = {{}, read_bracketed(), {}, read_statement()};
    } else if (node.word == "for") {
      node.kind = Kind::loop;
      expect("(");
      parts = {read_simple_statement(), read_expression()};
      expect(";");
      parts.push_back(peek() == ")" ? CodeNode{} : read_expression());
      expect(")");
      parts.push_back(read_statement());
    } else {
      node.kind = node.word == "return"  ? Kind::return_value
                  : node.word == "break" ? Kind::break_loop
                                         : Kind::continue_loop;
      if (peek() != ";") parts.push_back(read_expression());
      expect(";");
    }
    visible_.resize(outer);
    return from(first, std::move(node));
  }

  CodeNode read_expression() {
    const size_t first = next_;
    CodeNode node = read_assignment();
    if (peek() != ",") return node;
    node = {.word = ",", .children = {node}};
    while (accept(",")) node.children.push_back(read_assignment());
    return from(first, node);
  }

  CodeNode assignment(std::string_view word, std::string_view combine, CodeNode target, CodeNode value) const {
    const CodeOperation* operation = find_operation(combine, 2);
    if (target.kind != Kind::variable && target.kind != Kind::item && target.kind != Kind::element) refuse();
    const Type type = target.type;
    return {.kind = Kind::assignment,
            .type = type,
            .word = word,
            .children = {std::move(target), std::move(value)},
            .apply = operation != nullptr ? operation->apply : nullptr};
  }

  static Type common_type(std::span<const CodeNode> operands) {
    return std::ranges::count(operands, Type::real, &CodeNode::type) > 0 ? Type::real : Type::integer;
  }

  CodeNode read_assignment() {
    const auto nested = nest();
    const size_t first = next_;
    CodeNode left = read_binary(1);
    if (accept("?")) {
      CodeNode choice{.kind = Kind::choice, .word = "?", .children = {std::move(left), read_expression()}};
      expect(":");
      choice.children.push_back(read_assignment());
      choice.type = common_type(std::span(choice.children).subspan(1));
      return from(first, std::move(choice));
    }
    if (!is_among(peek(), "= += -= *= /= %= &= |= ^= <<= >>=")) return left;
    const std::string_view word = tokens_[next_++];
    CodeNode value = read_assignment();
    return from(first, assignment(word, word.substr(0, word.size() - 1), std::move(left), std::move(value)));
  }

  CodeNode operation(std::string_view word, std::vector<CodeNode> operands) const {
    using enum CodeOperation::Gives;
    const CodeOperation* found = find_operation(word, operands.size());
    if (found == nullptr) refuse();
    const Type type = found->gives == like_operands ? common_type(operands)
                      : found->gives == real        ? Type::real
                                                    : Type::integer;
    const Kind kind = word == "&&" ? Kind::both : word == "||" ? Kind::either : Kind::operation;
    return {.kind = kind, .type = type, .word = word, .children = std::move(operands), .apply = found->apply};
  }

  static CodeNode conversion(std::string_view word, Type type, CodeNode operand) {
    CodeNode node{.kind = Kind::operation, .type = type, .word = word, .apply = find_operation("+", 1)->apply};
    node.children.push_back(std::move(operand));
    return node;
  }

  CodeNode read_binary(int least_precedence) {
    const size_t first = next_;
    CodeNode left = read_unary();
    // A chain of operators is as deep as it is long.
    std::vector<Handle<int>> nested;
    for (;;) {
      const CodeOperation* found = find_operation(peek(), 2);
      if (found == nullptr || found->precedence < least_precedence) return left;
      nested.push_back(nest());
      const std::string_view word = tokens_[next_++];
      std::vector<CodeNode> operands;
      operands.push_back(std::move(left));
      operands.push_back(read_binary(found->precedence + 1));
      left = from(first, operation(word, std::move(operands)));
    }
  }

  CodeNode read_unary() {
    const auto nested = nest();
    const size_t first = next_;
    const std::string_view word = peek();
    const CodeNode one{.kind = Kind::number, .number = 1};
    if (accept("++") || accept("--")) return from(first, assignment(word, word.substr(1), read_unary(), one));
    if (accept("-") || accept("+") || accept("!") || accept("~")) return from(first, operation(word, {read_unary()}));
    if (word == "(" && type_named(peek(1)) && peek(2) != "(") {
      ++next_;
      const Type type = read_type().value_or(Type::real);
      expect(")");
      return from(first, conversion("cast", type, read_unary()));
    }
    CodeNode node = from(first, read_primary());
    if (!accept("++") && !accept("--")) return node;
    node = assignment(tokens_[next_ - 1], tokens_[next_ - 1].substr(1), node, one);
    node.is_postfix = true;
    return from(first, node);
  }

  CodeNode read_primary() {
    if (peek() == "(") {
      CodeNode inner = read_bracketed();
      const Type type = inner.type;
      return conversion("(", type, std::move(inner));
    }
    if (const auto number = read_number(peek())) return ++next_, *number;
    if (accept("static_cast")) {
      expect("<");
      const Type type = read_type().value_or(Type::real);
      expect(">");
      return conversion("cast", type, read_bracketed());
    }
    const std::string_view word = read_name();
    if (const auto type = type_named(word)) return conversion("cast", *type, read_bracketed());
    const auto local = std::ranges::find(visible_.rbegin(), visible_.rend(), word, &Name::word);
    if (accept("(")) return read_call(word, local != visible_.rend() ? local->function : nullptr);
    if (local == visible_.rend()) {
      const auto given = scope_.values.find(word);
      if (given == scope_.values.end()) refuse();
      return {.kind = Kind::number,
              .type = std::holds_alternative<double>(given->second) ? Type::real : Type::integer,
              .word = word,
              .number = to_number(given->second)};
    }
    if (local->function != nullptr) refuse();
    CodeNode node = made_.variables[local->slot];
    if (!accept("[")) return node;
    node.kind = Kind::item;
    node.children.push_back(read_expression());
    expect("]");
    return node;
  }

  /// From after its opening bracket.
  CodeNode read_call(std::string_view word, const CodeNode* function) {
    if (word == "atomicAdd") expect("&");
    std::vector<CodeNode> arguments;
    for (; !accept(")"); accept(",")) arguments.push_back(read_assignment());
    if (word == "atomicAdd" && arguments.size() == 2) return assignment(word, "+", arguments[0], arguments[1]);
    if (function != nullptr && arguments.size() + 1 == function->children.size())
      return {.kind = Kind::call,
              .type = function->type,
              .word = word,
              .children = std::move(arguments),
              .function = function};
    const Tensor* tensor = find_named(scope_.tensors, word);
    if (tensor == nullptr || tensor->shape.size() != arguments.size()) return operation(word, std::move(arguments));
    const Type type = is_floating(tensor->dtype)        ? Type::real
                      : tensor->dtype == DType::boolean ? Type::boolean
                                                        : Type::integer;
    return {.kind = Kind::element,
            .type = type,
            .word = word,
            .children = std::move(arguments),
            .slot = static_cast<size_t>(tensor - scope_.tensors.data())};
  }

  MapCode& made_;
  const Scope& scope_;
  std::vector<std::string_view> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
  std::vector<Name> visible_;
  std::vector<std::string_view> type_parameters_;
};

}  // namespace

MapCode::MapCode(std::string prelude_text, std::string code_text, std::vector<std::string> index_names,
                 const Scope& scope)
    : prelude(std::move(prelude_text)), code(std::move(code_text)), indices(std::move(index_names)) {
  CodeParser(*this, scope).parse();
}

}  // namespace kiln
