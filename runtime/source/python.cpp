#include "source/python.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "source/python_names.hpp"

namespace kiln {
namespace {

using Literals = std::vector<PythonToken>;
using PythonKind = PythonToken::Kind;

bool is_listed(std::string_view word, std::string_view words) { return has_token(split(words, ' '), word); }

bool is_python_call(PythonTokens tokens, size_t at) {
  return tokens[at].kind == PythonKind::name && is_python_word(tokens, at + 1, "(");
}

/// The argument that has this keyword, or else this position.
PythonTokens argument_of_call(PythonTokens arguments, std::string_view keyword, size_t position) {
  const std::vector<PythonTokens> items = split_python(arguments, ",");
  for (const PythonTokens item : items) {
    if (is_python_word(item, 0, keyword) && is_python_word(item, 1, "=")) return item.subspan(2);
  }
  return position < items.size() && !is_python_word(items[position], 1, "=") ? items[position] : PythonTokens{};
}

/// `load_inline` puts each item of a list on lines of its own.
void end_line(Literals& literals) {
  if (!literals.empty() && !literals.back().text.ends_with('\n')) literals.back().text += '\n';
}

class PythonReader {
 public:
  PythonReader(std::string_view text, std::string path)
      : path_(std::move(path)), statements_(tokenise_python(text)), names_(statements_) {}

  PythonExtension read() && {
    for (const PythonStatement& statement : statements_) {
      for (size_t at = 0; at < statement.tokens.size(); ++at) {
        if (!is_python_call(statement.tokens, at) || is_python_word(statement.tokens, 0, "def")) continue;
        if (statement.tokens[at].text == "load_inline")
          read_load_inline(inside_python_brackets(statement.tokens, at + 1));
      }
    }
    if (sources_.empty()) take_strings_with_kernels();
    if (sources_.empty()) {
      reject({path_},
             "this Python file has no load_inline and no string with a kernel; give the .cu file that it builds");
    }
    write_code();
    read_forward();
    write_exports();
    return std::move(extension_);
  }

 private:
  [[noreturn]] void reject_computed(const PythonToken& token) const {
    reject({path_, token.line},
           "this text is computed, and Kiln never runs Python; print it to a .cu file and give that");
  }

  /// The literals that an expression joins, through names, `+`, lists and f-strings of constants.
  void evaluate(PythonTokens tokens, Literals& into, int depth = 0) {
    constexpr int64_t most_bytes = 64 << 20;
    if (tokens.empty() || (tokens.size() == 1 && is_python_word(tokens, 0, "None"))) return;
    bytes_read_ += 64 + std::ssize(tokens[0].text);
    if (depth > 32 || bytes_read_ > most_bytes) reject_computed(tokens[0]);
    if (const std::vector<PythonTokens> items = split_python(tokens, ",");
        items.size() != 1 || items[0].size() < tokens.size()) {
      for (const PythonTokens item : items) {
        evaluate(item, into, depth + 1);
        end_line(into);
      }
    } else if (const std::vector<PythonTokens> terms = split_python(tokens, "+"); terms.size() > 1) {
      for (const PythonTokens term : terms) evaluate(term, into, depth + 1);
    } else {
      evaluate_term(tokens, into, depth + 1);
    }
  }

  void evaluate_term(PythonTokens tokens, Literals& into, int depth) {
    const size_t size = tokens.size();
    if (size > 4 && is_python_word(tokens, size - 3, "strip")) return evaluate(tokens.first(size - 4), into, depth);
    if (size > 2 && is_listed(tokens[0].text, "self textwrap") && is_python_word(tokens, 1, ".")) {
      return evaluate(tokens.subspan(2), into, depth);
    }
    // As in `Path("k.cu").read_text()` and `open("k.cu").read()`.
    if (size == 8 && is_listed(tokens[0].text, "Path open") && tokens[2].kind == PythonKind::string &&
        !tokens[2].is_formatted && is_listed(tokens[5].text, "read read_text")) {
      return into.push_back({PythonKind::string, kiln::format("#include \"{}\"\n", tokens[2].text), tokens[2].line});
    }
    if (size > 1 && is_python_word(tokens, 0, "dedent")) return evaluate(tokens.subspan(1), into, depth);
    if ((is_python_word(tokens, 0, "(") || is_python_word(tokens, 0, "[")) &&
        inside_python_brackets(tokens, 0).size() + 2 == size) {
      evaluate(inside_python_brackets(tokens, 0), into, depth);
      if (tokens[0].text == "[") end_line(into);
      return;
    }
    if (const auto terms =
            size == 1 && tokens[0].kind == PythonKind::name ? names_.terms_of(tokens[0]) : std::nullopt) {
      for (const PythonTokens term : *terms) evaluate(term, into, depth);
      return;
    }
    for (const PythonToken& token : tokens) {
      if (token.kind != PythonKind::string) reject_computed(token);
      into.push_back({token.kind, token.is_formatted ? fill_in_fields(token) : token.text, token.line});
    }
  }

  /// A name, if it has one value and that is a number, as C++ spells it.
  [[nodiscard]] std::optional<std::string> constant_of(PythonTokens tokens, bool follows_name = true) const {
    if (tokens.size() == 3 && is_python_word(tokens, 0, "self")) tokens = tokens.subspan(2);
    const bool is_negative = tokens.size() == 2 && is_python_word(tokens, 0, "-");
    if (tokens.size() != 1 && !is_negative) return std::nullopt;
    const PythonToken& last = tokens.back();
    if (last.kind == PythonKind::number) return (is_negative ? "-" : "") + replace_all(last.text, "_", "");
    if (is_python_word(tokens, 0, "True") || is_python_word(tokens, 0, "False"))
      return last.text == "True" ? "true" : "false";
    const auto terms = follows_name && tokens[0].kind == PythonKind::name ? names_.terms_of(tokens[0]) : std::nullopt;
    return terms && terms->size() == 1 ? constant_of(terms->front(), false) : std::nullopt;
  }

  [[nodiscard]] std::string fill_in_fields(const PythonToken& token) const {
    std::string value;
    for (std::string_view rest = token.text; !rest.empty();) {
      size_t length = rest.starts_with("{{") || rest.starts_with("}}") ? 2 : 1;
      if (rest[0] == '{' && length == 1) {
        length = std::min(rest.find('}'), rest.size() - 1) + 1;
        const PythonToken field{PythonKind::name,
                                replace_all(std::string(trim(rest.substr(1, length - 2))), "self.", ""),
                                token.line + static_cast<int>(std::ranges::count(value, '\n'))};
        const std::optional<std::string> constant = constant_of({&field, 1});
        if (!constant) reject_computed(field);
        value += *constant;
      } else {
        value += rest[0];
      }
      rest.remove_prefix(length);
    }
    return value;
  }

  void read_load_inline(PythonTokens arguments) {
    Literals cuda;
    Literals cpp;
    evaluate(argument_of_call(arguments, "cuda_sources", 2), cuda);
    evaluate(argument_of_call(arguments, "cpp_sources", 1), cpp);
    // Declarations alone add nothing, since it all becomes one file.
    if (std::ranges::none_of(cpp, [](const PythonToken& part) { return has_token(tokenise(part.text), "{"); }))
      cpp.clear();
    for (const Literals* source : {&cuda, &cpp}) {
      if (!source->empty()) sources_.emplace(source->front().line, *source);
    }
    for (const PythonToken& token : argument_of_call(arguments, "functions", 3)) {
      if (token.kind == PythonKind::string && is_identifier(token.text)) exported_.insert(token.text);
    }
    const PythonTokens flags = argument_of_call(arguments, "extra_cuda_cflags", SIZE_MAX);
    for (const PythonTokens item :
         is_python_word(flags, 0, "[") ? split_python(inside_python_brackets(flags, 0), ",") : std::vector{flags}) {
      Literals words;
      if (attempt([&] { evaluate(item, words); })) continue;
      for (const PythonToken& word : words) extension_.flags.emplace_back(trim(word.text));
    }
  }

  void take_strings_with_kernels() {
    for (const PythonStatement& statement : statements_) {
      for (const PythonToken& token : statement.tokens) {
        if (token.kind == PythonKind::string && contains(token.text, "__global__"))
          evaluate({&token, 1}, sources_[token.line]);
      }
    }
  }

  void write_code() {
    std::string& code = extension_.code;
    int line = 1;
    for (const auto& [first_line, parts] : sources_) {
      for (const PythonToken& part : parts) {
        // Strings that are joined in the middle of a word, or of a directive, stay joined.
        const bool is_mid_line =
            &part != parts.data() && !code.ends_with('\n') && !code.ends_with(';') && !code.ends_with('}');
        for (; line < part.line; ++line) code += is_mid_line ? "\\\n" : "\n";
        code += part.text;
        line += static_cast<int>(std::ranges::count(part.text, '\n'));
      }
      if (code.ends_with('\n')) continue;
      code += '\n';
      ++line;
    }
    for (const std::string_view token : tokenise(code)) {
      words_in_code_.emplace(token.starts_with('"') ? token.substr(1, token.size() - 2) : token);
    }
    std::erase_if(exported_, [&](const std::string& name) { return !contains(code, name); });
  }

  /// The last `forward` that calls the extension.
  void read_forward() {
    for (auto head = statements_.begin(); head != statements_.end(); ++head) {
      if (!is_python_word(head->tokens, 0, "def") || !is_python_word(head->tokens, 1, "forward")) continue;
      const auto end =
          std::find_if(head + 1, statements_.end(), [&](auto& each) { return each.indent <= head->indent; });
      PythonExtension found;
      for (auto statement = head + 1; statement != end; ++statement) read_step_of_forward(statement->tokens, found);
      if (found.function.empty()) continue;
      extension_.function = found.function;
      extension_.other_work = found.other_work;
    }
  }

  void read_step_of_forward(PythonTokens tokens, PythonExtension& found) {
    constexpr std::string_view harmless =
        "contiguous cuda to float int size dim numel detach len empty empty_like return in";
    const bool is_condition =
        is_listed(tokens[0].text, "if elif else") && is_python_word(tokens, tokens.size() - 1, ":");
    if (is_condition || is_listed(tokens[0].text, "assert raise global")) return;
    const auto note = [&](const PythonToken& token) {
      if (found.other_work) return;
      found.other_work =
          Error(Status::invalid_input,
                kiln::format("`forward` does more than call the extension ('{}'), and Kiln never runs Python; write "
                             "it as a `torch` step with this file as its 'source', or try the launcher alone "
                             "with --function",
                             token.text),
                {path_, token.line});
    };
    for (size_t at = 0; at < tokens.size(); ++at) {
      const PythonToken& token = tokens[at];
      const bool is_sign =
          at > 0 && tokens[at - 1].kind == PythonKind::symbol && is_listed(tokens[at - 1].text, "( [ , =");
      if (token.kind == PythonKind::symbol && is_listed(token.text, "+ - * / @ += -= *= /=") && !is_sign) note(token);
      if (is_python_word(tokens, at, "for") || (is_python_word(tokens, at, "T") && is_python_word(tokens, at - 1, ".")))
        note(token);
      if (!is_python_call(tokens, at) || is_listed(token.text, harmless)) continue;
      const bool is_exported = exported_.empty()
                                   ? words_in_code_.contains(token.text) && !is_python_word(tokens, at - 2, "torch") &&
                                         !is_python_word(tokens, at - 2, "self")
                                   : exported_.contains(token.text);
      if (!is_exported || !found.function.empty()) {
        note(token);
        continue;
      }
      found.function = token.text;
      passed_[token.text] = split_python(inside_python_brackets(tokens, at + 1), ",");
    }
  }

  /// What `load_inline` would add, with the names and the constants that `forward` passes.
  void write_exports() {
    if (exported_.empty() || contains(extension_.code, "PYBIND11_MODULE")) return;
    extension_.code += "PYBIND11_MODULE(extension, m) {";
    for (const std::string& name : exported_) {
      extension_.code += kiln::format(" m.def(\"{0}\", {0}", name);
      for (const PythonTokens argument : passed_[name]) {
        const PythonToken& word = argument[is_python_word(argument, 0, "self") && argument.size() > 2 ? 2 : 0];
        extension_.code += kiln::format(", py::arg(\"{}\")", word.kind == PythonKind::name ? word.text : "");
        if (const auto constant = constant_of(argument)) extension_.code += " = " + *constant;
      }
      extension_.code += ");";
    }
    extension_.code += " }\n";
  }

  std::string path_;
  std::vector<PythonStatement> statements_;
  PythonNames names_;
  std::map<int, Literals> sources_;  ///< by their first lines
  std::set<std::string> exported_;
  std::set<std::string, std::less<>> words_in_code_;
  std::map<std::string, std::vector<PythonTokens>> passed_;
  int64_t bytes_read_ = 0;
  PythonExtension extension_;
};

}  // namespace

PythonExtension read_python_extension(std::string_view text, const std::string& path) {
  return PythonReader(text, path).read();
}

}  // namespace kiln
