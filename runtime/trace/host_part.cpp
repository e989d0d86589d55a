#include "trace/host_part.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "os/files.hpp"
#include "source/declarations.hpp"

namespace kiln {
namespace {

using TokenList = std::vector<std::string_view>;

/// The bounds of a function with device marks, as positions among its tokens.
struct MarkedFunction {
  size_t start = 0;
  size_t parameters = 0;  ///< its '('
  size_t body = 0;        ///< its '{', or the ';' of a declaration
  size_t end = 0;
  std::string_view name;  ///< empty for a lambda
  bool is_kernel = false;
  bool runs_on_host = false;
};

/// A file's tokens, or those of a macro's definition.
struct Passage {
  TokenList tokens;
  std::vector<MarkedFunction> functions;
  std::map<size_t, std::string> replaced;  ///< what is written in place of a token
  bool is_macro = false;

  [[nodiscard]] std::string_view at(size_t i) const { return i < tokens.size() ? tokens[i] : ""; }
  [[nodiscard]] Tokens between(size_t first, size_t end) const { return Tokens(tokens).subspan(first, end - first); }

  /// The position after the '}' that closes this '{'. Where the branches of an #if each open a brace, one is counted.
  [[nodiscard]] size_t end_of_braces(size_t open) const {
    int depth = 0;
    std::vector<int> depths_at_if;
    for (size_t i = open; i < tokens.size(); ++i) {
      depth += int{tokens[i] == "{"} - int{tokens[i] == "}"};
      if (depth == 0) return i + 1;
      const std::string_view word = tokens[i].starts_with('#') ? trim(tokens[i].substr(1)) : "";
      if (word.starts_with("if")) depths_at_if.push_back(depth);
      if (word.starts_with("el") && !depths_at_if.empty()) depth = depths_at_if.back();
      if (word.starts_with("endif") && !depths_at_if.empty()) depths_at_if.pop_back();
    }
    return tokens.size() + 1;
  }

  /// Conditions and macros stay, since they reach further.
  void remove(size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) {
      if (is_macro || !tokens[i].starts_with('#') || trim(tokens[i].substr(1)).starts_with("pragma")) replaced[i] = "";
    }
  }
};

class HostPartWriter {
 public:
  explicit HostPartWriter(const Unit& unit) : unit_(unit), part_{.map = unit.map} {
    for (const SourceFile& file : unit.files) {
      for (const std::string_view token : files_.emplace_back(Passage{tokenise(file.text)}).tokens) read_macro(token);
    }
    // Macros that stand for marks are seldom nested.
    for (int depth = 0; depth < 4; ++depth) {
      for (const auto& entry : macros_) learn_marks(entry.second);
    }
    for (file_ = 0; file_ < files_.size(); ++file_) find_functions(files_[file_], 0);
    for (auto& entry : macros_) find_functions(entry.second, 2);
    find_names_in_use();
    for (Passage& file : files_) {
      for (const Declaration& found : find_declarations(file.tokens).value_or(std::vector<Declaration>{})) {
        note_shared_variables(file, found);
        if (is_only_exported(file, found)) file.replaced[&found.tokens.back() - file.tokens.data()] = " KILN_WEAK;";
      }
    }
  }

  HostPart write() && {
    for (auto& entry : macros_) rewrite(entry.second);
    for (file_ = 0; file_ < files_.size(); ++file_) {
      rewrite(files_[file_]);
      write_file_part();
    }
    outline_host_part(part_);
    return std::move(part_);
  }

 private:
  void read_macro(std::string_view token) {
    TokenList words = token.starts_with('#') ? tokenise_directive(token) : TokenList{};
    if (words.size() < 2 || words[0] != "define") return;
    macro_bodies_[words[1]].assign(words.begin() + 2, words.end());
    macros_[token.data()] = {.tokens = std::move(words), .is_macro = true};
  }

  void learn_marks(const Passage& macro) {
    const Tokens body = macro.between(2, macro.tokens.size());
    if (has_token(body, "{") || has_token(body, ";")) return;
    for (auto* marks : {&kernel_marks_, &device_marks_, &host_marks_}) {
      if (has_any(body, *marks)) marks->insert(macro.tokens[1]);
    }
  }

  static bool has_any(Tokens tokens, const std::set<std::string_view>& words) {
    return std::ranges::any_of(tokens, [&](std::string_view token) { return words.contains(token); });
  }

  [[nodiscard]] Location place_of(std::string_view token) const {
    const SourceFile& file = unit_.files[file_];
    return unit_.map.locate({file.name, 1 + lines_before(token, file.text)}).value_or(unit_.map.step);
  }

  void find_functions(Passage& passage, size_t first) const {
    // A macro's own parameters are no part of its text.
    if (passage.is_macro && passage.at(2) == "(" && passage.at(2).begin() == passage.at(1).end()) {
      first = skip_brackets(passage.tokens, 2);
    }
    for (size_t i = first; i < passage.tokens.size(); ++i) {
      if (!kernel_marks_.contains(passage.tokens[i]) && !device_marks_.contains(passage.tokens[i])) continue;
      if (const auto function = read_function(passage, start_of_declaration(passage, i, first), i)) {
        i = passage.functions.emplace_back(*function).end - 1;
      }
    }
  }

  [[nodiscard]] size_t start_of_declaration(const Passage& passage, size_t mark, size_t first) const {
    size_t start = mark;
    for (; start > first; --start) {
      const std::string_view before = passage.at(start - 1);
      const bool is_label = before == ":" && is_among(passage.at(start - 2), "public protected private");
      if (is_label || is_among(before, "; { }") || (before.starts_with('#') && !passage.is_macro)) break;
    }
    // What comes before may be macros that define other things, and need no semicolon.
    while (start < mark && macro_bodies_.contains(passage.at(start))) {
      const TokenList& body = macro_bodies_.at(passage.at(start));
      if (!has_token(body, "{") && !has_token(body, "}") && !has_token(body, ";")) break;
      start = std::min(mark, passage.at(start + 1) == "(" ? skip_brackets(passage.tokens, start + 1) : start + 1);
    }
    return start;
  }

  /// Nothing if the mark is a variable's.
  [[nodiscard]] std::optional<MarkedFunction> read_function(const Passage& passage, size_t start, size_t mark) const {
    const bool is_lambda = (passage.at(mark - 1) == "]" && passage.at(mark - 2) != "]") || passage.at(mark + 1) == "(";
    MarkedFunction function{.start = start};
    size_t at = read_head(passage, is_lambda ? mark + 1 : mark, function);
    if (is_lambda && !macro_bodies_.contains(passage.at(mark))) function.name = "";
    if (function.parameters == 0) return std::nullopt;
    // A constructor's initialisers may have braces too.
    const bool has_initialisers = passage.at(at) == ":";
    while (at < passage.tokens.size() && passage.at(at) != ";") {
      if (passage.at(at) == "{" && (!has_initialisers || is_among(passage.at(at - 1), ") }"))) break;
      at = is_among(passage.at(at), "( {") ? skip_brackets(passage.tokens, at) : at + 1;
    }
    if (at >= passage.tokens.size()) return std::nullopt;
    function.body = at;
    function.end = passage.at(at) == ";" ? at + 1 : passage.end_of_braces(at);
    if (function.end > passage.tokens.size()) {
      if (passage.is_macro) return std::nullopt;
      fail(Status::compile_error, place_of(passage.at(at)), "the body of '{}' has no closing brace", function.name);
    }
    const Tokens head = passage.between(start, function.parameters);
    function.is_kernel = has_any(head, kernel_marks_);
    function.runs_on_host = !function.is_kernel && has_any(head, host_marks_);
    return function;
  }

  /// Finds the name and the parameters, and gives the position of what follows them.
  [[nodiscard]] size_t read_head(const Passage& passage, size_t at, MarkedFunction& function) const {
    if (passage.at(at) == "(") function.parameters = std::exchange(at, skip_brackets(passage.tokens, at));
    while (at < passage.tokens.size() && !is_among(passage.at(at), "; { : = } ) -")) {
      const std::string_view word = passage.at(at++);
      if (word == "operator") {
        for (++at; at < passage.tokens.size() && passage.at(at) != "(";) ++at;
      } else if (passage.at(at) == "<" && is_identifier(word)) {
        at = skip_brackets(passage.tokens, at);
      }
      if (!is_among(passage.at(at), "( [")) continue;
      const bool is_attribute = (word.starts_with("__") && word.ends_with("__")) || kernel_marks_.contains(word) ||
                                device_marks_.contains(word) || is_among(word, "alignas decltype noexcept requires");
      if (passage.at(at) == "(" && is_identifier(word) && !is_attribute) {
        function.name = word;
        function.parameters = at;
      }
      at = skip_brackets(passage.tokens, at);
    }
    return at;
  }

  /// What host code names, and what that names in turn. No other function with a mark is kept.
  void find_names_in_use() {
    std::multimap<std::string_view, Tokens> leads_to;
    // Range-based loops and structured bindings call these without naming them.
    constexpr std::array<std::string_view, 3> implied{"begin", "end", "get"};
    std::vector<Tokens> pending{implied};
    for (const auto& entry : macros_) leads_to.emplace(entry.second.tokens[1], entry.second.tokens);
    for (const Passage& file : files_) {
      size_t done = 0;
      for (const MarkedFunction& function : file.functions) {
        pending.push_back(file.between(std::min(done, function.start), function.start));
        const Tokens kept = file.between(function.start, function.runs_on_host ? function.end : function.body);
        if (always_stays(function)) pending.push_back(kept);
        leads_to.emplace(function.name, kept);
        done = function.end;
      }
      pending.push_back(file.between(done, file.tokens.size()));
    }
    for (size_t i = 0; i < pending.size(); ++i) {
      for (const std::string_view word : Tokens(pending[i])) {
        if (!used_.insert(word).second || word == "operator") continue;
        const auto [first, last] = leads_to.equal_range(word);
        for (auto entry = first; entry != last; ++entry) pending.push_back(entry->second);
      }
    }
    used_.erase("operator");
  }

  void note_shared_variables(const Passage& file, const Declaration& found) {
    const auto has = [&](std::string_view word) { return has_token(found.tokens, word); };
    if (found.body || !has("__device__") || has("(") || has("const") || has("constexpr") || has("__constant__")) return;
    for (const std::string_view name : found.names) {
      const auto names_it = [&](const MarkedFunction& each) {
        return has_token(file.between(each.body, each.end), name);
      };
      if (std::ranges::count_if(file.functions, names_it) > 1) part_.shared_variables.emplace_back(name);
    }
  }

  /// A launcher from another of the extension's files, which this one declares and never calls.
  static bool is_only_exported(const Passage& file, const Declaration& found) {
    if (found.kind != Declaration::Kind::function || found.tokens.back() != ";" || found.body || found.has("static") ||
        !has_token(found.parameters, "Tensor") || has_token(found.tokens, "template"))
      return false;
    const std::array<std::string_view, 2> call{found.name(), "("};
    const Tokens later(&found.tokens.back(), file.tokens.data() + file.tokens.size());
    return has_token(later, "PYBIND11_MODULE") && std::ranges::search(later, call).empty();
  }

  static bool always_stays(const MarkedFunction& function) {
    return function.is_kernel || function.name.empty() || (function.name == "operator" && function.runs_on_host);
  }

  void rewrite(Passage& passage) {
    for (const MarkedFunction& function : passage.functions) {
      if (!always_stays(function) && !used_.contains(function.name) && !passage.is_macro) {
        passage.remove(function.start, function.end);
      } else if (passage.at(function.body) == "{" && !function.runs_on_host) {
        passage.remove(function.body + 1, function.end - 1);
        if (function.is_kernel) write_stub(passage, function);
      }
    }
    for (size_t i = 0; i < passage.tokens.size(); ++i) {
      if (!passage.replaced.contains(i)) rewrite_launch(passage, i);
    }
  }

  void write_stub(Passage& passage, const MarkedFunction& kernel) const {
    const size_t close = skip_brackets(passage.tokens, kernel.parameters) - 1;
    std::vector<std::string> reported;
    for (Tokens parameter : split_at_commas(passage.between(kernel.parameters + 1, close))) {
      if (parameter.empty() || (parameter.size() == 1 && parameter[0] == "void")) continue;
      // A macro may stand for several.
      const bool is_macro = parameter.size() == 1 && macro_bodies_.contains(parameter[0]);
      for (const Tokens each : is_macro ? split_at_commas(macro_bodies_.at(parameter[0])) : std::vector{parameter}) {
        const auto [place, is_named] = find_parameter_name(each);
        const std::string name = is_named ? std::string(each[place]) : kiln::format("kiln_{}", reported.size());
        reported.push_back(
            kiln::format("KILN_KERNEL_ARGUMENT({}){}", name, has_token(each.first(place), ".") ? "..." : ""));
        if (is_named) continue;
        const size_t next = parameter.data() - passage.tokens.data() + (is_macro ? 1 : place);
        passage.replaced[next] = kiln::format(" {}{}", name, passage.at(next));
      }
    }
    passage.replaced[kernel.body] = kiln::format("{{ KILN_KERNEL_BODY({})", join(reported));
  }

  /// `k<<<grid, block>>>(x)` becomes `k(x), kiln_launcher::launch(number, grid, block)`.
  void rewrite_launch(Passage& passage, size_t open) {
    const auto is_thrice = [&](size_t at, std::string_view token) {
      return passage.at(at) == token && passage.at(at + 1) == token && passage.at(at + 2) == token;
    };
    if ((passage.at(open) != "<<<" && !is_thrice(open, "<")) || passage.at(open - 1) == "operator") return;
    const size_t first = open + (passage.at(open) == "<" ? 3 : 1);
    size_t close = first;
    while (close < passage.tokens.size() && !(is_thrice(close, ">") && passage.at(close + 3) != ">")) {
      close = is_among(passage.at(close), "( [ {") ? skip_brackets(passage.tokens, close) : close + 1;
    }
    if (close + 3 >= passage.tokens.size()) return;
    const size_t last = passage.at(close + 3) == "(" ? skip_brackets(passage.tokens, close + 3) - 1 : close + 3;
    if (last >= passage.tokens.size()) return;

    const int64_t number = passage.is_macro ? -1 : std::ssize(part_.launches);
    if (!passage.is_macro) part_.launches.push_back(place_of(passage.at(open)));
    std::string configuration;
    for (size_t i = first; i < close; ++i) configuration += spaced(passage, i);
    passage.remove(open, close + 3);
    passage.replaced[last] = kiln::format("{}, kiln_launcher::launch({}, {})", passage.at(last), number, configuration);
  }

  /// A token as it is written, with a space before it if it had a gap there.
  [[nodiscard]] std::string spaced(const Passage& passage, size_t i) const {
    std::string text(passage.at(i) == "__CUDACC__" ? "KILN_CUDACC" : passage.at(i));
    if (const auto found = passage.replaced.find(i); found != passage.replaced.end()) {
      text = found->second;
    } else if (text.starts_with('#') && !passage.is_macro) {
      const auto macro = macros_.find(passage.at(i).data());
      if (macro == macros_.end()) return replace_all(text, "__CUDACC__", "KILN_CUDACC");
      text = "#";
      for (size_t word = 0; word < macro->second.tokens.size(); ++word) text += spaced(macro->second, word);
    }
    return text.empty() || i == 0 || passage.at(i - 1).end() == passage.at(i).begin() ? text : " " + text;
  }

  void write_file_part() {
    const Passage& passage = files_[file_];
    std::string& text = part_.files.emplace_back(SourceFile{unit_.files[file_].name}).text;
    std::vector<int>& lines = part_.lines.emplace_back();
    const char* counted = unit_.files[file_].text.data();
    int line = 1;
    for (size_t i = 0; i < passage.tokens.size(); ++i) {
      line += static_cast<int>(std::count(std::exchange(counted, passage.at(i).begin()), passage.at(i).begin(), '\n'));
      const std::string word = spaced(passage, i);
      if (word.empty()) continue;
      if (lines.empty() || line > lines.back()) {
        if (!lines.empty()) text += '\n';
        lines.push_back(line);
      }
      text += word;
      for (auto more = std::ranges::count(word, '\n'); more > 0; --more) lines.push_back(lines.back() + 1);
    }
    text += '\n';
  }

  const Unit& unit_;
  HostPart part_;
  std::vector<Passage> files_;
  size_t file_ = 0;
  std::map<const char*, Passage> macros_;  ///< by where their directives start
  std::map<std::string_view, TokenList> macro_bodies_;
  std::set<std::string_view> kernel_marks_{"__global__"};
  std::set<std::string_view> device_marks_{"__device__", "C10_DEVICE", "C10_HOST_DEVICE"};
  std::set<std::string_view> host_marks_{"__host__", "constexpr", "C10_HOST_DEVICE"};
  std::set<std::string_view> used_;
};

}  // namespace

std::pair<size_t, bool> find_parameter_name(std::span<const std::string_view> parameter) {
  constexpr std::string_view qualifiers =
      "const volatile struct enum class typename __restrict__ __restrict restrict __grid_constant__";
  constexpr std::string_view types = "bool char short int long float double signed unsigned auto void";
  size_t name = 0;  // a type comes first, so that is no name's place
  bool has_type = false;
  size_t at = 0;
  while (at < parameter.size() && parameter[at] != "=" && !(parameter[at] == "[" && has_type)) {
    const std::string_view word = parameter[at];
    const bool opens_declarator = word == "(" && at + 1 < parameter.size() && contains("*&", parameter[at + 1]);
    if (word == ")") break;
    if (is_among(word, "* & :: <") || is_among(word, types)) name = 0;
    if (is_identifier(word) && !is_among(word, qualifiers)) {
      if (has_type && !is_among(word, types) && parameter[at - 1] != "::") name = at;
      has_type = true;
    }
    at = is_among(word, "< ( [") && !opens_declarator ? std::min(skip_brackets(parameter, at), parameter.size())
                                                      : at + 1;
  }
  return {name == 0 ? at : name, name != 0};
}

std::optional<Location> HostPart::locate(std::string_view file, int64_t line) const {
  for (size_t i = 0; i < files.size(); ++i) {
    if (base_name(files[i].name) != base_name(std::string(file)) || line < 1 || line > std::ssize(lines[i])) continue;
    return map.locate({files[i].name, lines[i][line - 1]});
  }
  return std::nullopt;
}

HostPart host_part_of(const Unit& unit) { return HostPartWriter(unit).write(); }

}  // namespace kiln
