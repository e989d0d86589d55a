#include "source/preprocessor.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "os/files.hpp"
#include "source/condition.hpp"
#include "source/shims.hpp"

namespace kiln {

namespace {

/// Macros that nvcc or its host compiler defines and NVRTC does not. The toolkit's headers must not see them.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> nvcc_macros{
    {{"__NVCC__", "1"}, {"__GNUC__", "12"}, {"__linux__", "1"}, {"__unix__", "1"}}};

/// Gives a condition the values of those, and says whether it has any.
bool assume_nvcc(MacroTokens& condition) {
  bool has_any = false;
  for (size_t at = 0; at < condition.size(); ++at) {
    const auto* macro = std::ranges::find(nvcc_macros, condition[at].text, [](auto& entry) { return entry.first; });
    if (macro == nvcc_macros.end()) continue;
    const size_t back = at > 0 && condition[at - 1].text == "(" ? 2 : 1;
    condition[at].text = at >= back && condition[at - back].text == "defined" ? "__CUDACC__" : macro->second;
    has_any = true;
  }
  return has_any;
}

}  // namespace

class Preprocessed::Reader {
 public:
  explicit Reader(Preprocessed& result) : result_(result), macros_(result.macros_) {
    for (const SourceFile& file : result.input_.files) files_.emplace(file.name, &file);
  }

  void read() {
    open(result_.input_.main, files_.at(result_.input_.main)->text, files_.at(result_.input_.main));
    open("(predefined)", result_.input_.predefined, nullptr);
    const Macros::Source rest = [&](bool only_bracket) -> std::optional<MacroToken> {
      if (only_bracket && (open_.empty() || open_.back().peek() != "(")) return std::nullopt;
      return next(Piece::Kind::argument);
    };
    while (const std::optional<MacroToken> token = next(Piece::Kind::token)) {
      const size_t piece = result_.pieces_.size() - 1;
      const int counter = macros_.counter;
      if (macros_.is_defined(token->text) || token->text == "__COUNTER__") {
        // For GCC's preprocessor, a macro straight after a string is no suffix of that.
        const bool touches_string =
            !token->follows_space && piece > 0 && result_.pieces_[piece - 1].text.ends_with('"');
        result_.depends_on_nvcc_ |= result_.pieces_[piece].needs_space = touches_string;
        macros_.line = result_.pieces_[piece].line;
        for (const MacroToken& given : macros_.expand({*token}, rest)) add_token(given);
      } else {
        add_token(*token);
      }
      result_.pieces_[piece].token_count = result_.tokens_.size() - result_.pieces_[piece].first_token;
      result_.pieces_[piece].counts = counter != macros_.counter;
    }
  }

 private:
  static constexpr size_t deepest_include = 200;
  static constexpr size_t most_tokens_read = 1 << 27;

  struct FileTokens {
    std::vector<std::string_view> tokens;
    std::vector<int> lines;
    bool is_once = false;
    bool knows_nvrtc = false;
  };

  struct Condition {
    bool is_taken;
    bool is_settled;  ///< no later branch can be taken
  };

  struct OpenFile {
    FileTokens* content;
    const SourceFile* file;  ///< null for a header of Kiln's, which is read for its macros alone
    std::optional<size_t> inclusion;
    size_t at = 0;
    std::vector<Condition> conditions;

    [[nodiscard]] std::string_view peek() const { return at < content->tokens.size() ? content->tokens[at] : ""; }
    [[nodiscard]] bool is_active() const { return conditions.empty() || conditions.back().is_taken; }
  };

  void open(const std::string& name, std::string_view text, const SourceFile* file,
            std::optional<size_t> inclusion = {}) {
    const auto [entry, fresh] = contents_.try_emplace(name);
    FileTokens& content = entry->second;
    if (fresh) content = {.tokens = tokenise(text), .knows_nvrtc = contains(text, "__CUDACC_RTC__")};
    const auto* counted = text.begin();
    for (int line = 1; content.lines.size() < content.tokens.size(); content.lines.push_back(line)) {
      const auto* next = content.tokens[content.lines.size()].begin();
      line += static_cast<int>(std::count(std::exchange(counted, next), next, '\n'));
    }
    if (content.is_once) return;
    tokens_read_ += content.tokens.size();
    if (open_.size() > deepest_include || tokens_read_ > most_tokens_read) {
      fail(Status::compile_error, {}, "includes are nested more than {} deep, or give more than {} tokens",
           deepest_include, most_tokens_read);
    }
    open_.push_back({&content, file, inclusion});
  }

  void add_token(const MacroToken& token) {
    result_.tokens_.push_back(token.text);
    result_.follows_space_.push_back(token.follows_space);
  }

  void add_piece(std::string_view text, Piece::Kind kind) {
    const OpenFile& from = open_.back();
    if (from.file == nullptr) return;
    result_.pieces_.push_back({text, from.file, from.content->lines[from.at - 1], kind, false, result_.tokens_.size()});
  }

  void end_inclusion(size_t index) {
    result_.inclusions_[index].end_token = result_.tokens_.size();
    result_.inclusions_[index].end_piece = result_.pieces_.size();
  }

  /// The next token that is compiled, after any directives before it.
  std::optional<MacroToken> next(Piece::Kind kind) {
    while (!open_.empty()) {
      OpenFile& from = open_.back();
      const std::string_view text = from.peek();
      if (text.empty()) {
        if (!from.conditions.empty()) fail(Status::compile_error, {}, "an #if has no #endif");
        if (from.inclusion) end_inclusion(*from.inclusion);
        open_.pop_back();
        continue;
      }
      const bool touches = from.at > 0 && from.content->tokens[from.at - 1].end() == text.begin();
      ++from.at;
      if (text.starts_with('#')) {
        obey(text);
      } else if (from.is_active() && from.file != nullptr) {
        add_piece(text, kind);
        return MacroToken{text, !touches};
      }
    }
    return std::nullopt;
  }

  void obey(std::string_view directive) {
    const MacroTokens words = directive_tokens(directive);
    if (words.empty()) return;
    const std::string_view name = words[0].text;
    const auto rest = std::span(words).subspan(1);
    if (name.starts_with("if") || name.starts_with("el") || name == "endif") return branch(name, rest);
    if (!open_.back().is_active() || name == "line") return;
    if (name == "include" || name == "include_next") return include(directive, rest);
    if (name == "pragma" && !rest.empty()) return pragma(directive, rest);
    if (name == "define") macros_.define(rest);
    if (name == "define" && !rest.empty() && open_.back().file != nullptr) result_.defined_.insert(rest[0].text);
    if (name == "undef" && !rest.empty()) macros_.undefine(rest[0].text);
    add_piece(directive, Piece::Kind::directive);
  }

  void branch(std::string_view name, std::span<const MacroToken> rest) {
    std::vector<Condition>& conditions = open_.back().conditions;
    if (name.starts_with("if")) conditions.push_back({false, !open_.back().is_active()});
    if (conditions.empty()) fail(Status::compile_error, {}, "an #{} has no #if", name);
    if (name == "endif") return conditions.pop_back();
    Condition& condition = conditions.back();
    condition.is_taken = !condition.is_settled && (name == "else" || decide(name, rest));
    condition.is_settled |= condition.is_taken;
  }

  bool decide(std::string_view name, std::span<const MacroToken> rest) {
    MacroTokens condition(rest.begin(), rest.end());
    if (name.ends_with("def")) condition = {{"defined"}, {rest.empty() ? "" : rest[0].text, true}};
    if (name.ends_with("ndef")) condition.insert(condition.begin(), {"!"});
    if (open_.back().file == nullptr) return condition_holds(condition, macros_);
    if (!open_.back().content->knows_nvrtc) result_.depends_on_nvcc_ |= assume_nvcc(condition);
    const bool holds = condition_holds(condition, macros_) != result_.input_.misjudged.contains(decisions_);
    add_piece(result_.texts_.emplace_back(kiln::format("#if {}\n{}#error {}{}\n#endif", spelling_of(condition),
                                                       holds ? "#else\n" : "", failed_check, decisions_++)),
              Piece::Kind::directive);
    return holds;
  }

  void include(std::string_view directive, std::span<const MacroToken> rest) {
    const bool is_computed = !rest.empty() && is_identifier(rest[0].text);
    const std::string spelt = spelling_of(is_computed ? macros_.expand({rest.begin(), rest.end()}) : rest);
    std::string name = spelt.size() < 2 ? "" : spelt.substr(1, spelt.find_first_of("\">", 1) - 1);
    if (is_computed) std::erase(name, ' ');

    const auto own = files_.find(name);
    std::optional<size_t> inclusion;
    if (open_.back().file != nullptr) {
      inclusion = result_.inclusions_.size();
      result_.inclusions_.push_back({name, own == files_.end(), result_.tokens_.size()});
      if (own == files_.end()) add_piece(directive, Piece::Kind::directive);
      end_inclusion(*inclusion);
    }
    if (own != files_.end()) return open(name, own->second->text, own->second, inclusion);
    if (const auto shim = shim_text(name); shim && !contents_.contains(name)) {
      open(name, result_.texts_.emplace_back(*shim), nullptr);
    }
  }

  void pragma(std::string_view directive, std::span<const MacroToken> rest) {
    if (rest[0].text == "once") {
      open_.back().content->is_once = true;
      return;
    }
    for (const MacroToken& word : macros_.expand({rest.begin() + 1, rest.end()}))
      result_.pragma_words_.push_back(word.text);
    // Any other pragma is about the next declaration or statement, and goes with it.
    const bool reaches_on =
        rest[0].text == "pack" || contains(rest[0].text, "diag") || rest[0].text.ends_with("_macro");
    add_piece(directive, reaches_on ? Piece::Kind::directive : Piece::Kind::pragma);
  }

  Preprocessed& result_;
  Macros& macros_;
  std::unordered_map<std::string_view, const SourceFile*> files_;
  std::unordered_map<std::string, FileTokens> contents_;
  std::vector<OpenFile> open_;
  int64_t decisions_ = 0;
  size_t tokens_read_ = 0;
};

namespace {

/// Writes pieces of several files as one, so that the compiler still gives each its own file, line and column.
class PlacedWriter {
 public:
  void write(std::string_view text, std::string_view original, const SourceFile& file, int line) {
    constexpr int longest_gap = 8;
    const bool is_directive = text.starts_with('#');
    const bool is_new_line = is_directive || after_directive_;
    if (&file != file_ || line < line_ || line > line_ + longest_gap || (is_new_line && line == line_)) {
      out += kiln::format("\n#line {} \"{}\"\n", line, file.name);
      end_ = nullptr;
    } else if (line > line_) {
      out.append(line - line_, '\n');
      end_ = nullptr;
    }
    if (!is_directive) write_gap(original, file);
    out += text;
    file_ = &file;
    line_ = line + static_cast<int>(std::ranges::count(text, '\n'));
    end_ = original.data() + original.size();
    after_directive_ = is_directive;
  }

  std::string out;

 private:
  void write_gap(std::string_view original, const SourceFile& file) {
    const size_t at = original.data() - file.text.data();
    const bool goes_on = end_ != nullptr && end_ <= original.data();
    const size_t gap = goes_on ? original.data() - end_ : at - (file.text.rfind('\n', at) + 1);
    constexpr size_t widest_gap = 200;
    out.append(std::min(gap, widest_gap), ' ');
  }

  const SourceFile* file_ = nullptr;
  int line_ = 0;
  const char* end_ = nullptr;  ///< of the last piece, if it is on this line
  bool after_directive_ = false;
};

}  // namespace

Preprocessed::Preprocessed(PreprocessorInput input) : input_(std::move(input)) { Reader(*this).read(); }

Location Preprocessed::place_of(size_t token) const {
  auto piece = std::ranges::upper_bound(pieces_, token, {}, &Piece::first_token) - 1;
  while (piece->token_count == 0) --piece;
  return {piece->file->name, piece->line};
}

std::string Preprocessed::expansion(const Piece& piece, Tokens edited) const {
  std::string text;
  for (size_t at = piece.first_token; at < piece.first_token + piece.token_count; ++at) {
    if (edited[at].empty()) continue;
    text.append(follows_space_[at] || text.empty() || edited[at - 1].empty() ? " " : "").append(edited[at]);
  }
  return text.empty() ? text : text + " ";
}

std::string Preprocessed::text(Tokens edited, size_t first_piece, size_t end_piece) const {
  PlacedWriter writer;
  bool is_unchanged = true;
  for (const Piece& piece : std::span(pieces_).first(std::min(end_piece, pieces_.size())).subspan(first_piece)) {
    std::string expanded;
    std::string_view text = piece.text;
    if (piece.kind == Piece::Kind::token) {
      is_unchanged = !piece.counts && std::ranges::equal(edited.subspan(piece.first_token, piece.token_count),
                                                         tokens().subspan(piece.first_token, piece.token_count));
      if (!is_unchanged) text = expanded = expansion(piece, edited);
    }
    if (piece.kind == Piece::Kind::argument && !is_unchanged) continue;
    if (piece.kind == Piece::Kind::pragma && piece.first_token < edited.size() && edited[piece.first_token].empty())
      continue;
    if (piece.needs_space) writer.out += ' ';
    if (!text.empty()) writer.write(text, piece.text, *piece.file, piece.line);
  }
  return std::move(writer.out) + "\n";
}

}  // namespace kiln
