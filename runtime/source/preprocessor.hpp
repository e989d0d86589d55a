// A unit as its compiler sees it, with a way back to its text, so that tokens can be taken out of that.
//
// Kiln does not read the toolkit's headers, and does not know all of the compiler's macros. So each condition that it
// decides is written back as a check, and the compiler stops at the first one that it would have decided otherwise.
#pragma once

#include <set>

#include "base/tokens.hpp"
#include "source/macros.hpp"
#include "source/unit.hpp"

namespace kiln {

/// The text of the #error in a failed check, before the condition's number.
inline constexpr std::string_view failed_check = "kiln misjudged condition ";

struct PreprocessorInput {
  std::span<const SourceFile> files;  ///< they must outlive the result
  std::string main;                   ///< the name of the one to start in
  std::string predefined;             ///< directives for what the compiler and its options define
  std::set<int64_t> misjudged;        ///< the conditions to decide the other way, numbered as they are met
};

class Preprocessed {
 public:
  /// An #include that was reached.
  struct Inclusion {
    std::string name;
    bool is_system = false;  ///< so it was not followed
    size_t first_token = 0;
    size_t end_token = 0;
    size_t end_piece = 0;
  };

  /// Fails on macros and includes that do not end.
  explicit Preprocessed(PreprocessorInput input);
  Preprocessed(const Preprocessed&) = delete;
  Preprocessed& operator=(const Preprocessed&) = delete;
  ~Preprocessed() = default;

  /// With macros expanded, and no directives.
  [[nodiscard]] Tokens tokens() const { return tokens_; }
  /// In terms of the unit's files. For a token from a macro, it is the place of the call.
  [[nodiscard]] Location place_of(size_t token) const;
  [[nodiscard]] const std::vector<Inclusion>& inclusions() const { return inclusions_; }
  /// The macros that the files define, and the words in their pragmas.
  [[nodiscard]] const std::set<std::string_view>& defined() const { return defined_; }
  [[nodiscard]] Tokens pragma_words() const { return pragma_words_; }

  /// Whether NVRTC would read the files otherwise than nvcc does, and `text` puts that right.
  [[nodiscard]] bool depends_on_nvcc() const { return depends_on_nvcc_; }

  void leave_out(const Inclusion& system_header) { pieces_[system_header.end_piece - 1].text = {}; }

  /// Some pieces as one file, in which each keeps its place. `edited` has an entry for each token: itself, another
  /// text, or nothing. A macro's call is expanded only if the edits treat its tokens differently.
  [[nodiscard]] std::string text(Tokens edited, size_t first_piece = 0, size_t end_piece = SIZE_MAX) const;

 private:
  class Reader;

  /// A token or a directive of a file, in a branch that is taken.
  struct Piece {
    enum class Kind : uint8_t { token, argument, directive, pragma };

    std::string_view text;
    const SourceFile* file;
    int line;
    Kind kind;
    bool counts = false;  ///< it expands __COUNTER__, whose values must not change when others go
    size_t first_token;   ///< of those that it gives. A macro's name gives them all, and its arguments none.
    size_t token_count = 0;
    bool needs_space = false;
  };

  [[nodiscard]] std::string expansion(const Piece& piece, Tokens edited) const;

  PreprocessorInput input_;
  Macros macros_;
  std::deque<std::string> texts_;
  std::vector<Piece> pieces_;
  std::vector<std::string_view> tokens_;
  std::vector<bool> follows_space_;
  std::vector<Inclusion> inclusions_;
  std::set<std::string_view> defined_;
  std::vector<std::string_view> pragma_words_;
  bool depends_on_nvcc_ = false;
};

}  // namespace kiln
