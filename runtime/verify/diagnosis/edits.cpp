#include "verify/diagnosis/edits.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "verify/diagnosis/code_operations.hpp"

namespace kiln {
namespace {

constexpr auto kinds_by_likelihood = std::to_array<std::string_view>(
    {"wrong_loop", "off_by_one", "missing_term", "wrong_condition", "wrong_function", "wrong_operator",
     "misplaced_term", "wrong_index", "wrong_constant", "wrong_name"});

/// Each word may be mistaken for the others in its row.
constexpr auto confusions = std::to_array<std::string_view>({"+ -",
                                                             "* /",
                                                             "/ %",
                                                             "< <=",
                                                             "> >=",
                                                             "< >",
                                                             "<= >=",
                                                             "== !=",
                                                             "&& ||",
                                                             "<< >>",
                                                             "= += -=",
                                                             "exp exp2 expm1",
                                                             "log log2 log10 log1p",
                                                             "sin cos",
                                                             "max min",
                                                             "fmax fmin",
                                                             "sqrt rsqrt",
                                                             "erf tanh",
                                                             "floor ceil trunc round rint",
                                                             "nearbyint floor ceil trunc round"});

class EditList {
  using Kind = CodeNode::Kind;
  using Type = CodeNode::Type;

 public:
  EditList(const ReferenceCode& reference, const std::vector<Named<int64_t>>& dims)
      : reference_(reference), dims_(dims) {
    for (size_t map = 0; map < reference.maps.size(); ++map) {
      const MapCode& code = *reference.trees[map];
      const auto visit_in = [&](const CodeNode& node) {
        const bool in_prelude =
            node.text.data() >= code.prelude.data() && node.text.data() < code.prelude.data() + code.prelude.size();
        if (node.text.empty() || (in_prelude && map > 0)) return;
        place_ = {in_prelude ? std::nullopt : std::optional(map), in_prelude ? code.prelude : code.code,
                  in_prelude ? reference.prelude.where.line : reference.maps[map].code.where.line, &code};
        visit(node, node);
      };
      for (const CodeNode& function : code.functions) visit_in(function.children.back());
      std::ranges::for_each(code.body.children, visit_in);
    }
  }

  std::vector<Edit> all() {
    std::vector<Edit> edits;
    std::set<std::vector<size_t>> listed;
    for (auto& [key, sites] : sites_by_key_) {
      std::ranges::sort(sites, {}, [&](size_t i) {
        return std::pair(sites_[i].replacements[0].map, sites_[i].replacements[0].offset);
      });
      Edit together = sites_[sites[0]];
      std::vector<size_t> taken{sites[0]};
      for (const size_t site : sites) {
        const Edit::Replacement& last = together.replacements.back();
        const Edit::Replacement& next = sites_[site].replacements[0];
        if (next.map == last.map && next.offset < last.offset + last.length) continue;
        together.replacements.push_back(next);
        if (!is_among(sites_[site].lines, replace_all(together.lines, ",", "")))
          together.lines += ", " + sites_[site].lines;
        if (!contains(together.text, sites_[site].text)) together.text += ", and " + sites_[site].text;
        taken.push_back(site);
        if (listed.insert(taken).second) edits.push_back(together);
      }
    }
    edits.insert(edits.begin(), sites_.begin(), sites_.end());
    std::vector<Edit> sorted;
    for (const std::string_view kind : kinds_by_likelihood)
      std::ranges::copy_if(edits, std::back_inserter(sorted), [&](const Edit& edit) { return edit.kind == kind; });
    return sorted;
  }

 private:
  void add_site(const char* kind, std::string_view old, const std::string& text, const std::string& words,
                const std::vector<std::string>& keys) {
    for (const std::string& key : keys) sites_by_key_[key].push_back(sites_.size());
    const auto offset = static_cast<size_t>(old.data() - place_.source.data());
    sites_.push_back({kind,
                      words,
                      std::to_string(place_.line + lines_before(old, place_.source)),
                      {{place_.map, offset, old.size(), text}}});
  }

  /// Replaces `old`, and describes that by quoting `context`, which has it.
  void add(const char* kind, std::string_view old, const std::string& text, std::string_view context) {
    constexpr size_t longest_quote = 70;
    if (text == old) return;
    if (context.size() > longest_quote && old.size() > 2) context = old;
    const std::string after = kiln::format("{}{}{}", std::string_view(context.begin(), old.begin()), text,
                                           std::string_view(old.end(), context.end()));
    const std::string words = after == ";" ? kiln::format("'{}' left out", one_line(context))
                                           : kiln::format("'{}' changed to '{}'", one_line(context), one_line(after));
    std::vector<std::string> keys{kiln::format("{} to {}", old, text), words};
    if (std::string_view(kind).ends_with("term")) keys.push_back(one_line(old, true) + " like " + one_line(text, true));
    add_site(kind, old, text, words, keys);
  }

  static bool is_binary(const CodeNode& node) {
    return node.kind == Kind::operation && node.children.size() == 2 && !is_identifier(node.word);
  }
  static bool is_function(const CodeNode& node) {
    return node.kind == Kind::operation && node.word != "cast" && is_identifier(node.word);
  }
  static bool is_sum(const CodeNode& node) { return is_binary(node) && is_among(node.word, "+ -"); }

  /// The same for a whole operand, in brackets where it needs them.
  void replace(const char* kind, const CodeNode& node, const CodeNode& parent, const std::string& text) {
    const bool is_bare =
        is_binary(parent) || parent.word == "-" || (parent.word == "cast" && !parent.text.ends_with(')'));
    const bool needs_brackets = is_bare && !is_binary(node) && contains(text, " ") && !text.ends_with(')');
    add(kind, node.text, needs_brackets ? "(" + text + ")" : text,
        parent.kind == Kind::block || parent.kind == Kind::loop || parent.word == "if" ? node.text : parent.text);
  }

  void add_confusions(const CodeNode& node) {
    const CodeOperation* function = is_function(node) ? find_operation(node.word, node.children.size()) : nullptr;
    for (const std::string_view row : confusions) {
      if (!is_among(function != nullptr ? function->word : node.word, row)) continue;
      for (const std::string_view other : split(row, ' '))
        add(function != nullptr              ? "wrong_function"
            : row == "< <=" || row == "> >=" ? "off_by_one"
                                             : "wrong_operator",
            node.word, std::string(other), node.text);
    }
  }

  void add_loop(const CodeNode& loop) {
    const CodeNode& condition = loop.children[1];
    const std::vector<CodeNode>& starts = loop.children[0].children;
    if (starts.size() != 1 || starts[0].kind != Kind::assignment || !is_among(condition.word, "< <=")) return;
    const std::string_view name = starts[0].children[0].word;
    const std::string_view start = starts[0].children[1].text;
    const std::string end = kiln::format("({}{})", condition.children[1].text, condition.word == "<" ? "" : " + 1");
    const auto add_change = [&](std::string_view old, const std::string& text, const std::string& how) {
      const std::string header = one_line(condition.text);
      add_site("wrong_loop", old, text, kiln::format("the loop '{}' {}", header, how), {header + how, how});
    };
    const auto end_at = [&](const std::string& limit, const std::string& how) {
      add_change(condition.text, kiln::format("{} < {}", name, limit), how);
    };
    end_at(end + " - 1", "dropping its last pass");
    end_at(end + " + 1", "making one pass too many");
    add_change(start, kiln::format("({}) + 1", start), "dropping its first pass");
    add_change(start, end + " - 1", "keeping only its last pass, as if the result were reset in each");
    for (const auto& [dim, size] : dims_) end_at(dim, "running to " + dim);
    for (int limit = 1 << 20; limit >= 2; limit /= 2) {
      if (std::ranges::any_of(dims_, [&](auto& dim) { return dim.value > limit; }))
        end_at(kiln::format("min({}, {})", end, limit), kiln::format("stopping at {}", limit));
    }
    for (int tile = 1024; tile >= 2; tile /= 2) {
      end_at(kiln::format("{0} / {1} * {1}", end, tile),
             kiln::format("dropping the tail that remains after whole tiles of {}", tile));

      end_at(kiln::format("({0} + {1} - 1) / {1} * {1}", end, tile),
             kiln::format("running on to the end of a tile of {}", tile));
      add_change(start, kiln::format("({0} - 1) / {1} * {1}", end, tile),
                 kiln::format("covering only its last tile of {}, with nothing carried from the others", tile));
    }
  }

  void add_operands(const CodeNode& node) {
    const CodeNode& left = node.children[0];
    const CodeNode& right = node.children[1];
    const auto change = [&](const char* kind, const std::string& text) { add(kind, node.text, text, node.text); };
    change("missing_term", std::string(left.text));
    change("missing_term", (node.word == "-" ? "-" : "") + std::string(right.text));
    if (left.text == right.text || (node.word == "pow" && right.number == 2))
      change("wrong_function", kiln::format("fabs({})", left.text));
    if (!is_binary(node)) return;
    if (is_among(node.word, "- /"))
      change("wrong_operator", kiln::format("{} {} {}{}{}", right.text, node.word, is_binary(left) ? "(" : "",
                                            left.text, is_binary(left) ? ")" : ""));
    if (node.word == "/" && node.type == Type::real) change("wrong_operator", kiln::format("trunc({})", node.text));
    if (!is_sum(node)) return;
    if (is_function(left) && left.children.size() == 1)
      change("misplaced_term", kiln::format("{}({} {} {})", left.word, left.children[0].text, node.word, right.text));
    if (is_binary(left) && !is_sum(left))
      change("misplaced_term", kiln::format("{} {} ({} {} {})", left.children[0].text, left.word, left.children[1].text,
                                            node.word, right.text));
    if (is_binary(left) && left.word == "*")
      change("misplaced_term",
             kiln::format("({} {} {}) * {}", left.children[0].text, node.word, right.text, left.children[1].text));
  }

  void add_operand(const CodeNode& node, const CodeNode& parent) {
    const CodeNode& inner = node.children[0];
    if (node.word == "(" && is_binary(inner) && is_among(inner.word, "+ - * /"))
      add("misplaced_term", node.text, std::string(inner.text), parent.text);
    if (node.word == "(" || node.word == "cast") return;
    replace("missing_term", node, parent,
            is_binary(inner) ? kiln::format("({})", inner.text) : std::string(inner.text));
    if (is_function(node)) replace("wrong_operator", node, parent, kiln::format("(-{})", node.text));
    for (const auto& [name, argument] :
         {std::pair{"tanh", "1.1283791671 * (_) * (1 + 0.08943 * pow(_, 2))"}, {"a sigmoid", "1.2034957 * (_)"}}) {
      if (!node.word.starts_with("erf")) break;
      const std::string words = kiln::format("'{}' replaced by its approximation with {}", one_line(node.text), name);
      add_site("wrong_function", node.text,
               kiln::format("({}tanh({}))", node.word.starts_with("erfc") ? "1 - " : "",
                            replace_all(argument, "_", inner.text)),
               words, {words});
    }
    if (!is_function(node) || !is_sum(inner)) return;
    const bool is_inverse = contains(node.word, "rsqrt");
    const std::string moved = kiln::format("({}({}) {} {})", is_inverse ? "sqrt" : node.word, inner.children[0].text,
                                           inner.word, inner.children[1].text);
    replace("misplaced_term", node, parent, is_inverse ? "(1 / " + moved + ")" : moved);
  }

  void add_element(const CodeNode& node) {
    const std::vector<CodeNode>& indices = node.children;
    for (size_t i = 0; i < indices.size(); ++i) {
      add("wrong_index", indices[i].text, "0", node.text);
      for (const char* shift : {" - 1", " + 1"})
        add("off_by_one", indices[i].text, std::string(indices[i].text) + shift, node.text);
      for (size_t j = 0; j < i; ++j) {
        const std::string_view between(indices[j].text.end(), indices[i].text.begin());
        add("wrong_index", {indices[j].text.begin(), indices[i].text.end()},
            kiln::format("{}{}{}", indices[i].text, between, indices[j].text), node.text);
      }
    }
    for (const Tensor& other : reference_.scope.tensors) {
      if (other.shape == reference_.scope.tensors[node.slot].shape) add("wrong_name", node.word, other.name, node.text);
    }
    if (indices.size() != 2) return;
    const int64_t width = reference_.scope.tensors[node.slot].shape[1];
    for (const auto& [dim, size] : dims_) {
      const std::string flat = kiln::format("(({}) * {} + ({}))", indices[0].text, dim, indices[1].text);
      const std::string words = kiln::format("the rows of {} taken to be {} apart", node.word, dim);
      if (size != width)
        add_site("wrong_index", node.text, kiln::format("{0}({1} / {2}, {1} % {2})", node.word, flat, width), words,
                 {words});
    }
  }

  void add_value(const CodeNode& node, const CodeNode& parent) {
    const bool is_named = node.kind == Kind::variable || reference_.scope.values.contains(node.word);
    const char* kind = !is_named ? "wrong_constant" : parent.kind == Kind::element ? "wrong_index" : "wrong_name";
    if (parent.kind != Kind::element && (node.type == Type::integer || node.number == std::rint(node.number)) &&
        (node.type == Type::integer || node.kind == Kind::number)) {
      for (const int shift : {-1, 1})
        replace(is_named ? "off_by_one" : kind, node, parent,
                is_named ? kiln::format("{} {} 1", node.text, shift < 0 ? '-' : '+')
                         : kiln::format("{}", node.number + shift));
    }
    if (node.kind == Kind::number && parent.kind != Kind::element) add_constants(node, parent);
    if (!is_named) return;
    for (const CodeNode& other : place_.code->variables) {
      if (other.type == node.type) replace(kind, node, parent, std::string(other.word));
    }
    for (const auto& [name, value] : reference_.scope.values) {
      const bool is_alike =
          node.type == Type::real ? std::holds_alternative<double>(value) : find_named(dims_, name) != nullptr;
      if (is_alike && node.kind == Kind::number) replace(kind, node, parent, name);
    }
  }

  void add_constants(const CodeNode& node, const CodeNode& parent) {
    if (std::abs(node.number) >= 1e9 && parent.word == "-") return add("wrong_constant", parent.text, "0", statement_);
    if (node.number == 0) return replace("wrong_constant", node, parent, "-INFINITY");
    for (int tile = 32; tile <= 1024 && find_named(dims_, node.word) != nullptr && parent.word == "/"; tile *= 2)
      replace("wrong_constant", node, parent, kiln::format("round_up({}, {})", node.text, tile));
    if (parent.type != Type::real || find_named(dims_, node.word) != nullptr) return;
    for (const double factor : {0.1, 10.0})
      replace("wrong_constant", node, parent, kiln::format("{:g}", node.number * factor));
    replace("wrong_constant", node, parent, std::string(unknown_number));
    sites_.back().guess = node.number;
  }

  void add_condition(std::string_view condition) {
    for (const char* truth : {"true", "false"}) {
      const std::string words = kiln::format("'{}' always {}", one_line(condition), truth);
      add_site("wrong_condition", condition, truth, words, {truth});
    }
  }

  void visit(const CodeNode& node, const CodeNode& parent) {
    if (node.text.empty()) return;
    if (node.word == "declare" && node.kind == Kind::assignment)
      return statement_ = node.text, visit(node.children[1], node);
    if (node.kind == Kind::loop) {
      add_loop(node);
      // The start and the condition may have limits of their own, such as a window's.
      for (const CodeNode* limit :
           {node.children[0].children.empty() ? nullptr : node.children[0].children.data(), &node.children[1]}) {
        if (limit != nullptr && limit->children.size() == 2 &&
            (!limit->children[1].children.empty() || limit->kind == Kind::both))
          visit(*limit, *limit);
      }
      return visit(node.children[3], node);
    }
    if (node.word == ";") add("missing_term", node.text, ";", node.text);
    if (node.word == ";" || node.kind == Kind::return_value) statement_ = node.text;
    if (node.kind == Kind::choice) add_condition(node.children[0].text);
    const bool is_logical = node.kind == Kind::both || node.kind == Kind::either;
    if (is_logical) {
      const CodeNode& left = node.children[0];
      add_condition(left.text);
      add_condition(node.children[1].text);
      if (left.kind == node.kind) add_condition({left.children[1].text.begin(), node.text.end()});
    }
    if (is_binary(node) || is_function(node) || is_logical || node.kind == Kind::assignment) add_confusions(node);
    if (node.kind == Kind::operation && node.children.size() == 2 && !is_among(node.word, "< <= > >= == !="))
      add_operands(node);
    if ((node.kind == Kind::operation || node.kind == Kind::call) && node.children.size() == 1)
      add_operand(node, parent);
    if (node.kind == Kind::element) add_element(node);
    if (node.kind == Kind::number || node.kind == Kind::variable) add_value(node, parent);
    for (const CodeNode& child : node.children) {
      if (child.kind != Kind::variable || node.kind != Kind::assignment || &child != node.children.data())
        visit(child, node.word == "cast" && child.children.empty() && is_binary(parent) ? parent : node);
    }
  }

  const ReferenceCode& reference_;
  const std::vector<Named<int64_t>>& dims_;
  struct {
    std::optional<size_t> map;
    std::string_view source;
    int line = 0;
    const MapCode* code = nullptr;
  } place_;
  std::string_view statement_;
  std::vector<Edit> sites_;
  std::map<std::string, std::vector<size_t>> sites_by_key_;
};

}  // namespace

std::vector<Edit> list_edits(const ReferenceCode& reference, const std::vector<Named<int64_t>>& dims) {
  return EditList(reference, dims).all();
}

ReferenceCode edited(ReferenceCode reference, const Edit& edit, double unknown) {
  for (size_t i = edit.replacements.size(); i-- > 0;) {
    const auto& [map, offset, length, text] = edit.replacements[i];
    std::string& source = map ? reference.maps[*map].code.text : reference.prelude.text;
    source.replace(offset, length, edit.guess ? kiln::format("({:.17e})", unknown) : text);
  }
  reference.parse();
  return reference;
}

}  // namespace kiln
