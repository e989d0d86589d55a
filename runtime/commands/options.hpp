// Each option is described once. The flags, the JSON fields, the OpenAPI and MCP schemas, and the commands that replay
// a failure all come from these descriptions.
#pragma once

#include <initializer_list>
#include <variant>
#include "measure/request.hpp"

namespace kiln {

using Pairs = std::vector<Named<std::string>>;

/// The field that an option sets. A list's flag may be repeated.
using OptionTarget = std::variant<bool*, int64_t*, double*, std::optional<int64_t>*, std::optional<double>*,
                                  std::string*, std::vector<std::string>*, Pairs*>;

struct OptionRules {
  std::string_view form;        ///< of the value, for --help. "SIZE" takes units, and "[NAME=]FILE" may lack its name
  std::optional<double> least;  ///< unset, a number must be positive
  std::optional<double> most;
  std::string_view choices;   ///< separated by spaces
  bool takes_commas = false;  ///< between a list's items
  bool is_required = false;   ///< on the command line
  bool is_limit = false;      ///< listed apart in --help
  std::string_view needs;     ///< an earlier flag
  std::string_view excludes;
};

struct Option {
  std::string_view flag;  ///< "--seed", "-o,--output" or a positional "SPEC"; empty if it has none. "--no-x" sets false
  std::string_view field;  ///< in JSON: "seed" or "limits/max-rank"; empty if it has none
  OptionTarget target;
  std::string help;  ///< empty hides it
  OptionRules rules;

  /// Whether its target has one of these types.
  template <class... Types>
  [[nodiscard]] bool sets() const {
    return (std::holds_alternative<Types*>(target) || ...);
  }
  [[nodiscard]] bool is_negated() const { return flag.starts_with("--no-"); }
  /// Takes one value as it is written after the flag. Fails, naming the flag, if the rules do not allow it.
  void set(const std::string& text) const;
  /// What it holds, as `set` takes it: a word for each item of a list, and none for a value that is unset.
  [[nodiscard]] std::vector<std::string> values() const;
};

using Options = std::vector<Option>;

Options operator+(Options first, const Options& second);
Options without(Options options, std::initializer_list<std::string_view> flags);

/// Those with a default. --timeout has none, since that depends on the device.
Options options_of(Limits& limits);
Option timeout_option(Limits& limits);
Option launcher_timeout_option(Limits& limits);
Options options_of(Request& request);
Options options_of(VerifyRequest& request);
Options options_of(TimedRequest& request);

}  // namespace kiln
