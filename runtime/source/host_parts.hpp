// NVRTC takes device code only, and files that were written for nvcc or PyTorch's `load_inline` have more.
//
// What goes is what cannot change the meaning of device code. A name that the kernel reaches keeps every declaration
// that has it, so no overload or specialisation is lost. Even a host function then stays, without its body.
#pragma once

#include <map>

#include "source/declarations.hpp"
#include "source/preprocessor.hpp"

namespace kiln {

struct ReachRules {
  std::string roots;                ///< code from outside the files that uses them, the kernel's name above all
  bool unmarked_is_device = false;  ///< as under -default-device
  bool is_linked = false;           ///< so other units may use any of its device code
};

class HostCodeFilter {
 public:
  /// `declarations` are those of the source's tokens.
  HostCodeFilter(const Preprocessed& source, std::vector<Declaration> declarations, const ReachRules& rules);

  /// Whether NVRTC would refuse any declaration as it is.
  [[nodiscard]] bool has_host_code() const { return has_host_code_; }

  /// The source's tokens, with nothing in the place of each that goes. They are for `-default-device`.
  [[nodiscard]] std::vector<std::string_view> edited() const;

  /// Some declarations stay only in case they matter, and device code that needs one cannot compile without it. This
  /// lets go of those at a place where the compiler found an error, and gives whether there were any.
  bool dispense_with(const Location& in_unit);

  /// The names that are declared outside classes and functions, by what stays. `struct X;` counts only if it is wanted.
  [[nodiscard]] std::set<std::string_view> names_that_stay(bool with_incomplete_types) const;
  /// Whether a declaration of this name went although device code mentions it.
  [[nodiscard]] bool has_dispensed_with(std::string_view name) const { return dispensed_.contains(name); }
  [[nodiscard]] std::optional<Location> find_host_function(std::string_view name) const;

 private:
  enum class Fate { goes, loses_body, stays };

  struct Part {
    Declaration declaration;
    std::optional<size_t> owner;  ///< the class that it is a member of
    std::vector<size_t> members;
    bool is_host_function = false;
    bool is_host_variable = false;
    bool is_dispensable = false;
    Fate fate = Fate::goes;
  };

  void add_part(Declaration declaration, std::optional<size_t> owner, int depth);
  void classify();
  void index_parts();
  [[nodiscard]] bool is_root(const Part& part) const;
  void keep(size_t index);
  void keep_declared(size_t index);
  void note_uses(Tokens tokens);
  void follow_uses();
  void keep_what_may_matter();
  [[nodiscard]] bool is_self_sufficient(Tokens tokens, const std::set<std::string_view>& staying) const;
  [[nodiscard]] size_t position_of(const std::string_view& token) const { return &token - source_.tokens().data(); }

  const Preprocessed& source_;
  const ReachRules& rules_;
  std::vector<Part> parts_;
  bool has_host_code_ = false;
  bool has_template_library_ = false;
  std::multimap<std::string_view, size_t> reached_by_;  ///< the parts outside classes that each name keeps
  std::multimap<std::string_view, size_t> host_parts_;  ///< functions and variables, members too
  std::set<std::string_view> primaries_;                ///< names that are declared, and not only specialised
  std::set<std::string_view> kernels_;
  std::vector<size_t> pending_;
  std::set<std::string_view> used_;
  std::set<std::string_view> called_;
  std::set<std::string_view> inspected_;  ///< used in an operand that is not evaluated, as in decltype
  std::set<std::string_view> dispensed_;
};

}  // namespace kiln
