#include "verify/repair/edit_sites.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "base/text.hpp"
#include "verify/diagnosis/code_operations.hpp"

namespace kiln {
namespace {

/// The first word of each row may have been written for one of the others.
constexpr auto operator_slips = std::to_array<std::string_view>(
    {"< <= >", "<= < >=", "> >= <", ">= > <=", "== !=", "!= ==",   "&& ||",   "|| &&", "+ -",        "- +",
     "* /",    "/ * %",   "% /",    "<< >>",   ">> <<", "= += *=", "+= = -=", "-= +=", "*= /= = +=", "/= *="});

/// Each function may have been written for the others in its row.
constexpr auto function_slips = std::to_array<std::string_view>(
    {"expf exp2f", "logf log2f log1pf", "sinf cosf", "sqrtf rsqrtf", "fmaxf fminf", "max min",
     "rintf roundf floorf ceilf truncf", "__shfl_xor_sync __shfl_down_sync __shfl_up_sync __shfl_sync",
     "atomicAdd atomicMax atomicMin", "atomicExch atomicAdd", "__float2int_rn __float2int_rz __float2int_rd"});

class SiteList {
  using Kind = KernelExpression::Kind;
  using Node = KernelExpression;
  using enum EditRank;

 public:
  explicit SiteList(const KernelCode& code) : code_(code) {
    for (const KernelCode::Loop& loop : code.loops) add_statements(loop);
    for (const KernelCode::Clause& clause : code.clauses) {
      clause_ = &clause;
      visit(clause.expression, nullptr, clause.wanted);
    }
    for (const auto& [type, variable] : code.narrow_variables) {
      const char* wide = variable.type == ValueType::real ? "float" : "int";
      sites.push_back({EditSite::Kind::declaration,
                       type,
                       {{wide, usual, kiln::format("'{}' declared as {}, and not as {}", variable.name, wide, type)}}});
    }
    std::erase_if(sites, [](const EditSite& site) { return site.options.empty(); });
    for (const std::string_view condition : code.loop_conditions) sites.push_back({EditSite::Kind::loop, condition});
    for (const KernelCode::Function& function : code.functions) {
      if (!function.device_mark.empty()) sites.push_back({EditSite::Kind::function, function.device_mark});
    }
  }

  std::vector<EditSite> sites;

 private:
  static bool is_operator(const Node& node) { return node.kind == Kind::binary || node.kind == Kind::choice; }
  static std::string operand(const Node& node) {
    return is_operator(node) ? kiln::format("({})", node.text) : std::string(node.text);
  }
  static bool is_number(const Node& node) {
    return node.kind == Kind::literal || (node.kind == Kind::unary && node.operands[0].kind == Kind::literal);
  }
  static bool is_conversion(const Node& node) {
    return node.kind == Kind::cast || node.kind == Kind::brackets ||
           (node.kind == Kind::call && node.operands.size() == 1 && node.word.starts_with("__") &&
            contains(node.word, "float"));
  }

  static bool narrows(const Node& node) {
    return node.kind == Kind::cast ? !is_among(node.word, "float double") : node.word.starts_with("__float2");
  }

  void add(EditRank rank, const std::string& text) {
    constexpr size_t longest_quote = 90;
    EditSite& site = sites.back();
    if (text == site.text || std::ranges::count(site.options, text, &EditSite::Option::text) > 0) return;
    const std::string_view quote = clause_->quote.size() <= longest_quote                        ? clause_->quote
                                   : parent_ != nullptr && parent_->text.size() <= longest_quote ? parent_->text
                                                                                                 : site.text;
    const std::string after = kiln::format("{}{}{}", std::string_view(quote.begin(), site.text.begin()), text,
                                           std::string_view(site.text.end(), quote.end()));
    site.options.push_back({text, rank,
                            text == no_effect
                                ? kiln::format("'{}' left out", one_line(quote))
                                : kiln::format("'{}' changed to '{}'", one_line(quote), one_line(after))});
  }
  /// The same for a text with an operator in it, which may need brackets.
  void add_formula(EditRank rank, const std::string& text) {
    const bool is_operand = parent_ != nullptr && (parent_->kind == Kind::binary || parent_->kind == Kind::unary ||
                                                   parent_->kind == Kind::cast);
    const bool is_compared = is_operand && is_among(parent_->word, "< <= > >= == !=");
    add(rank, is_operand && !is_compared ? "(" + text + ")" : text);
  }

  /// The latest that were declared.
  [[nodiscard]] std::vector<std::string> variables(ValueType type) const {
    constexpr size_t most = 16;
    std::vector<std::string> names;
    for (const KernelVariable& variable : std::views::reverse(clause_->visible)) {
      if (variable.type == type && variable.axes == 0 && names.size() < most) names.emplace_back(variable.name);
    }
    return names;
  }

  /// Of a vector, or of threadIdx and the like.
  void add_component(const Node& node) {
    const std::string_view name = node.word.substr(0, node.word.find_first_of(".-"));
    if (const KernelVariable* vector = find_named(clause_->visible, name)) {
      for (const char other : vector->components) add(usual, kiln::format("{}.{}", name, other));
      return;
    }
    const char axis = node.word.back();
    if (name == "threadIdx") {
      add_formula(usual, kiln::format("blockIdx.{0} * blockDim.{0} + {1}", axis, node.word));
      for (const char* part : {" % 32", " / 32"}) add_formula(rare, std::string(node.word) + part);
    }
    if (name.ends_with("Dim")) add_formula(usual, kiln::format("gridDim.{0} * blockDim.{0}", axis));
    if (node.word == "blockDim.x") add(common, "32");
    for (const char* other : {"threadIdx", "blockIdx", "blockDim", "gridDim"})
      add(common, kiln::format("{}.{}", other, axis));
    for (const char other : {'x', 'y', 'z'}) add(common, kiln::format("{}.{}", name, other));
  }

  void add_integer(const Node& node) {
    if (node.kind == Kind::literal) {
      const auto value = static_cast<int64_t>(std::min(read_number(node.word)->number, 0x1p32));
      for (const int64_t other : {value * 2, value / 2, value + 1, value - 1})
        add(other == 0 || value <= 1 ? common : usual, std::to_string(other));
      if (value >= 32) add_formula(common, kiln::format("gridDim.x * {}", value));
      if (value >= 32) add(rare, "blockDim.x");
      if (value < 32) add_formula(rare, "blockDim.x / 32");
    } else {
      for (const char* shift : {" - 1", " + 1"}) add_formula(common, std::string(node.text) + shift);
      for (const char* factor : {" * 2", " / 2"}) add_formula(rare, std::string(node.text) + factor);
    }
    for (const std::string& other : variables(ValueType::integer)) add(node.kind == Kind::name ? common : rare, other);
    // Among many parameters, a size is most often taken for its neighbour.
    const std::vector<KernelVariable>& visible = clause_->visible;
    for (size_t i = 1; i < visible.size(); ++i) {
      for (const auto& [own, other] : {std::pair{i - 1, i}, std::pair{i, i - 1}}) {
        if (visible[own].name == node.text && visible[other].type == ValueType::integer && visible[other].axes == 0)
          add(common, std::string(visible[other].name));
      }
    }
  }

  void add_real(const Node& node) {
    const bool is_literal = is_number(node) || node.word == "__int_as_float";
    if (is_literal) {
      for (const char* other : {"-INFINITY", "0.f", "1.f", "INFINITY"}) add(usual, other);
      const double value = node.kind == Kind::literal ? read_number(node.word)->number : 0;
      for (const double factor : {-1.0, 2.0, 0.5, 10.0, 0.1}) {
        if (value != 0 && std::abs(value) < 1e30) add_formula(rare, kiln::format("{:g}", value * factor));
      }
    } else {
      for (const char* function : {"sqrtf", "fabsf"}) add(rare, kiln::format("{}({})", function, node.text));
      add_formula(rare, kiln::format("{0} * {0}", operand(node)));
      add_formula(common, "-" + operand(node));
    }
    for (const std::string& other : variables(ValueType::real)) {
      if (!is_operator(node)) add(is_literal || node.kind == Kind::name ? common : rare, other);
    }
  }

  /// A term, a factor or an offset that was forgotten.
  void add_missing_operands(const Node& node, ValueType type) {
    for (const std::string& other : variables(type)) {
      for (const char* word : {"+", "*", "-", "/"}) {
        if (type == ValueType::real || contains("+*", word))
          add_formula(far_fetched,
                      kiln::format("{} {} {}", *word == '+' || *word == '-' ? std::string(node.text) : operand(node),
                                   word, other));
      }
    }
  }

  /// The assignment before this one may overwrite a variable too early.
  void add_earlier_value(const Node& node) {
    if (clause_ == code_.clauses.data() || clause_[-1].statement + 1 != clause_->statement) return;
    const Node& earlier = clause_[-1].expression;
    if (earlier.kind != Kind::assignment || trim({earlier.text.end(), node.text.begin()}) != ";") return;
    const std::string_view name = earlier.operands[0].text;
    if (name == node.operands[0].text || !has_token(tokenise(node.operands[1].text), name)) return;
    sites.back().options.push_back(
        {.text = kiln::format("[&] {{ auto kiln_new = {0}; kiln_new {1} {2}; {3}; {0} = kiln_new; }}()", name,
                              earlier.word, earlier.operands[1].text, node.text),
         .rank = usual,
         .words =
             kiln::format("'{}' using '{}' as it was before '{}'", one_line(node.text), name, one_line(earlier.text)),
         .replaces = earlier.text});
  }

  void add_operator(const Node& node, ValueType wanted) {
    const Node& left = node.operands[0];
    const Node& right = node.operands[1];
    const bool is_quotient = node.word == "/" && node.type == ValueType::integer;
    if (is_quotient) {
      add(usual, wanted == ValueType::real ? kiln::format("(float){} / {}", operand(left), right.text)
                                           : kiln::format("({} + {} - 1) / {}", left.text, right.text, right.text));
      sites.back().options.back().pattern = wanted == ValueType::real ? "divides as float" : "rounds up";
    }
    // These changes tend to widen a bound or a guard so far that it no longer matters.
    const bool is_drastic = is_quotient || is_among(node.word, "&& ||");
    for (const std::string_view row : operator_slips) {
      if (left.axes > 0) break;
      const std::vector<std::string_view> words = split(row, ' ');
      for (size_t i = 1; i < words.size() && words[0] == node.word; ++i) {
        const std::string text = kiln::format("{} {} {}", left.text, words[i], right.text);
        if (words[i] != "%" || node.type == ValueType::integer) add(i == 1 && !is_drastic ? usual : common, text);
      }
    }
    if (node.kind == Kind::assignment) return add(rare, std::string(no_effect)), add_earlier_value(node);
    if (node.word == "&" && right.kind == Kind::brackets && right.operands[0].text.ends_with("- 1"))
      add(usual, kiln::format("{} % {}", operand(left), operand(right.operands[0].operands[0])));
    if (node.word == "/" && node.type == ValueType::real && right.kind != Kind::literal)
      add_formula(usual, kiln::format("{} == 0 ? 0 : {}", operand(right), node.text));
    if (node.type == ValueType::unknown && !is_among(node.word, "&& ||")) return;
    add(right.kind == Kind::literal ? usual : common, std::string(left.text));
    add(rare, std::string(right.text));
    if (is_among(node.word, "- /")) add(rare, kiln::format("{} {} {}", operand(right), node.word, operand(left)));
    if (right.kind == Kind::brackets)
      add_formula(rare, kiln::format("{} {} {}", left.text, node.word, right.operands[0].text));
    if (left.kind == Kind::brackets)
      add_formula(rare, kiln::format("{} {} {}", left.operands[0].text, node.word, right.text));
    if (!is_among(node.word, "+ -")) return;
    // Into a function, or through the bounds of a clamp.
    for (const Node* call = &left; call->kind == Kind::call && !call->operands.empty();) {
      call = &*std::ranges::max_element(call->operands, {}, [](const Node& each) { return !is_number(each); });
      add(common, kiln::format("{} {} {}{}", std::string_view(left.text.begin(), call->text.end()), node.word,
                               right.text, std::string_view(call->text.end(), left.text.end())));
    }
    if (left.kind == Kind::binary && is_among(left.word, "* /")) {
      add(rare, kiln::format("{} {} ({} {} {})", left.operands[0].text, left.word, left.operands[1].text, node.word,
                             right.text));
    }
  }

  void add_call(const Node& node) {
    const std::string_view arguments = node.text.substr(node.text.find('('));
    const std::string_view plain =
        node.word.starts_with("__") && node.word.ends_with('f') ? node.word.substr(2) : node.word;
    for (const std::string_view row : function_slips) {
      for (const std::string_view other : is_among(plain, row) ? split(row, ' ') : std::vector<std::string_view>()) {
        if (other != plain) add(usual, std::string(other).append(arguments));
      }
    }
    for (const KernelCode::Function& other : code_.functions) {
      if (find_named(code_.functions, node.word) != nullptr && other.type == node.type &&
          other.parameters.size() == node.operands.size() && &other < code_.functions.data() + clause_->function)
        add(common, std::string(other.name).append(arguments));
    }
    // GELU has two forms.
    if (plain == "erff") add(usual, kiln::format("tanhf(1.12837917f * {0} * (1 + 0.08943f * {0} * {0}))", arguments));
    for (const std::string& other : plain == "tanhf" ? variables(ValueType::real) : std::vector<std::string>())
      add(usual, kiln::format("erff({} * 0.70710678f)", other));
    for (const Node& argument : node.operands) {
      if (argument.number() == node.type && node.type != ValueType::unknown) add(common, operand(argument));
    }
    if (node.operands.size() == 1 && node.operands[0].word == "+" && node.operands[0].kind == Kind::binary) {
      const std::vector<Node>& terms = node.operands[0].operands;
      add_formula(common, plain == "rsqrtf" ? kiln::format("1 / (sqrtf({}) + {})", terms[0].text, terms[1].text)
                                            : kiln::format("{}({}) + {}", node.word, terms[0].text, terms[1].text));
    }
  }

  void add_conversion(const Node& node) {
    const Node* inner = &node;
    int conversions = 0;
    for (; is_conversion(*inner); inner = inner->operands.data()) conversions += int{inner->kind != Kind::brackets};
    if (node.kind == Kind::brackets) return;
    if (node.type == ValueType::integer && inner->number() == ValueType::real) {
      for (const char* rounding : {"rintf", "floorf"}) add(usual, kiln::format("(int){}({})", rounding, inner->text));
    } else if (inner->number() == node.type && (conversions > 1 || node.type == ValueType::integer)) {
      add(usual, operand(*inner));
    }
  }

  void add_site(const Node& node, ValueType wanted) {
    const bool is_truth = node.kind == Kind::binary && is_among(node.word, "< <= > >= == != && ||");
    const bool is_real =
        node.number() == ValueType::real || (node.number() == ValueType::integer && wanted == ValueType::real);
    const EditSite::Kind kind = is_truth                                     ? EditSite::Kind::condition
                                : node.kind == Kind::assignment              ? EditSite::Kind::effect
                                : is_real && node.type == ValueType::integer ? EditSite::Kind::real
                                                                             : EditSite::Kind::number;
    if (node.kind == Kind::assignment
            ? parent_ != nullptr
            : node.number() == ValueType::unknown && !is_truth && !node.word.starts_with("atomic"))
      return;
    sites.push_back({kind,
                     node.text,
                     {},
                     static_cast<size_t>(clause_ - code_.clauses.data()),
                     clause_->statement,
                     clause_->function});
    if (node.kind == Kind::binary || node.kind == Kind::assignment) add_operator(node, wanted);
    if (is_truth && !is_among(node.word, "&& ||")) add(far_fetched, "true"), add(far_fetched, "false");
    if (is_conversion(node)) add_conversion(node);
    if (node.kind == Kind::call && !is_conversion(node)) add_call(node);
    if (node.kind == Kind::unary && node.operands[0].kind != Kind::literal)
      add(common, std::string(node.operands[0].text));
    if (kind == EditSite::Kind::effect || node.number() == ValueType::unknown) return;

    const bool is_leaf = node.kind == Kind::name || node.kind == Kind::literal;
    const bool is_whole = parent_ == nullptr || narrows(*parent_) || parent_->kind == Kind::assignment ||
                          parent_->kind == Kind::subscript;
    if (is_leaf && node.type == ValueType::integer) add_integer(node);
    if (node.kind == Kind::name && contains(node.word, ".")) add_component(node);
    // An element may be of a type that has no arithmetic with float until it is converted.
    const bool is_converted = parent_ != nullptr && is_conversion(*parent_) && parent_->kind != Kind::brackets;
    const bool is_load =
        node.kind == Kind::subscript ? !is_converted : is_conversion(node) && node.operands[0].kind == Kind::subscript;
    const bool is_narrowed = narrows(node);
    if (is_real && !is_narrowed && (is_leaf || is_whole || is_load)) add_real(node);
    const bool is_argument = parent_ != nullptr && (parent_->kind == Kind::call || parent_->kind == Kind::choice);
    if (node.kind != Kind::literal && !is_narrowed &&
        (is_whole || (node.type == ValueType::real && (is_leaf || is_load || is_argument))))
      add_missing_operands(node, node.type);
  }

  /// `is_place` if it may be written to.
  void visit(const Node& node, const Node* parent, ValueType wanted, bool is_place = false) {
    parent_ = parent;
    if (!is_place) add_site(node, wanted);
    const KernelCode::Function* callee = node.kind == Kind::call ? find_named(code_.functions, node.word) : nullptr;
    const bool converts = is_conversion(node) || node.kind == Kind::assignment ||
                          (node.kind == Kind::call && node.word.ends_with('f')) || is_among(node.word, "+ - * / ?");
    for (const Node& each : node.operands) {
      const bool is_first = &each == node.operands.data();
      const bool is_written = (callee != nullptr && callee->takes_references) ||
                              (is_place && node.kind == Kind::brackets) ||
                              (is_first && (node.kind == Kind::assignment || node.kind == Kind::other ||
                                            (node.kind == Kind::unary && is_among(node.word, "& ++ --"))));
      visit(each, &node,
            node.kind == Kind::brackets                   ? wanted
            : converts && !(is_first && node.word == "?") ? node.number()
                                                          : ValueType::unknown,
            is_written);
    }
  }

  /// A result that is not reset before a loop, or not combined among threads after it.
  void add_statements(const KernelCode::Loop& loop) {
    EditSite after{EditSite::Kind::statement, loop.text.substr(loop.text.size())};
    for (const KernelVariable& result : loop.results) {
      const auto insert = [&](EditRank rank, const std::string& text, const std::string& words) {
        after.options.push_back({" " + text, rank, words + " after the loop"});
      };
      for (const KernelCode::Function& function : code_.functions) {
        const std::string call = kiln::format("{0} = {1}({0});", result.name, function.name);
        if (function.type == result.type && function.parameters.size() == 1 && function.name.data() < loop.text.data())
          insert(usual, call, "'" + call + "' added");
      }
      const std::string lanes = "for (int kiln_lane = 16; kiln_lane > 0; kiln_lane /= 2)";
      const std::string other = kiln::format("__shfl_xor_sync(~0u, {}, kiln_lane)", result.name);
      insert(common, kiln::format("{} {} += {};", lanes, result.name, other),
             kiln::format("'{}' summed over the warp", result.name));
      insert(common, kiln::format("{0} {1} = max({1}, {2});", lanes, result.name, other),
             kiln::format("the maximum of '{}' taken over the warp", result.name));
    }
    sites.push_back(after);
    EditSite before{EditSite::Kind::statement, loop.text.substr(0, 0)};
    for (const KernelVariable& result : loop.results)
      before.options.push_back({kiln::format("{} = 0; ", result.name), common,
                                kiln::format("'{}' reset to 0 before the loop", result.name)});
    sites.push_back(before);
  }

  const KernelCode& code_;
  const KernelCode::Clause* clause_ = nullptr;
  const Node* parent_ = nullptr;
};

}  // namespace

std::vector<EditSite> list_edit_sites(const KernelCode& code) { return SiteList(code).sites; }

}  // namespace kiln
