// The small changes that undo the usual mistakes in a kernel's source.
#pragma once

#include <string>

#include "verify/repair/kernel_code.hpp"

namespace kiln {

/// How often a kind of change is the one that is needed.
enum class EditRank : uint8_t { usual, common, rare, far_fetched };

/// What stands in the place of an assignment that is left out.
inline constexpr std::string_view no_effect = "(void)0";

/// A piece of the source, and what may stand in its place.
struct EditSite {
  enum class Kind : uint8_t {
    number,  ///< an expression that is read
    real,    ///< one that is then converted to a floating type
    condition,
    effect,       ///< one whose value is not used
    loop,         ///< the whole condition of one, which has no options
    function,     ///< its `__device__`, which has none either
    statement,    ///< the empty text between two statements
    declaration,  ///< a type, which cannot be switched while the kernel runs
  };
  struct Option {
    std::string text;
    EditRank rank;
    std::string words;
    std::string_view pattern;   ///< if set, options with the same one are also tried together
    std::string_view replaces;  ///< an earlier assignment that goes, since this text does its work
    bool compiles = true;
  };

  Kind kind;
  std::string_view text;
  std::vector<Option> options;
  size_t clause = 0;
  size_t statement = 0;
  size_t function = 0;
};

struct KernelEdit {
  struct Choice {
    size_t site;
    size_t option;
    auto operator<=>(const Choice&) const = default;
  };

  std::vector<Choice> choices;  ///< in the order of the source
  EditRank rank;
  std::string words;  ///< completes "it passes with ..."
};

/// It points into `source`.
struct KernelEdits {
  /// `kernels` has the names of those that are launched.
  KernelEdits(std::string_view text, std::string_view kernels);

  [[nodiscard]] std::string edited(const KernelEdit& edit) const;

  /// Whether `constant` makes a condition always true or false, and `edit` is an unusual change within that condition.
  /// If both pass, `edit` does so only because it defeats the condition.
  [[nodiscard]] bool is_outdone(const KernelEdit& edit, const KernelEdit& constant) const;

  /// The source with every option in it, so that one compile serves them all. The option of each site is one less than
  /// `kiln_choices[first_choice + site]`, and each pass of a loop calls `kiln_count_pass()`.
  struct Switchable {
    std::string text;
    /// What each line starts with, from line 1. An option beyond the last is the site's own text.
    std::vector<std::optional<KernelEdit::Choice>> lines;
  };
  [[nodiscard]] Switchable switchable(size_t first_choice) const;

  std::string_view source;
  std::vector<EditSite> sites;  ///< each before those within it
  std::vector<KernelEdit> edits;
};

}  // namespace kiln
