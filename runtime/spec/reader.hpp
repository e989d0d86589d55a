// The pieces of spec parsing that problems and plans share.
#pragma once

#include "spec/spec.hpp"
#include "spec/yaml.hpp"

namespace kiln {

/// Reads YAML nodes while tracking the names declared so far, so that a typo is found even in a step that this run
/// would skip. A copy is an inner scope.
class Reader {
 public:
  explicit Reader(const Limits& limits);

  /// `what` is the kind of thing named: "dim", "temp".
  void declare(const std::string& name, const std::string& what, const Location& where);
  void declare(const Problem& problem);
  /// Reads and declares a file's `constants`. Those that are declared so far are all that they can use.
  void read_constants(const Fields& fields);
  [[nodiscard]] const Constants& constants() const { return constants_; }
  [[nodiscard]] std::string_view kind_of(const std::string& name) const;
  /// Fails unless `name` is a tensor.
  void require_tensor(const std::string& name, const Location& where) const;

  [[nodiscard]] Expression expression(const Node& node, std::string_view what) const;
  [[nodiscard]] Expression optional(const Fields& fields, std::string_view key) const;
  [[nodiscard]] std::vector<Expression> expressions(const Node& node, std::string_view what, size_t fewest,
                                                    size_t most) const;

  [[nodiscard]] TensorSpec tensor(const Node::Entry& entry, Role role) const;

 private:
  [[nodiscard]] InitSpec init(const Node& node) const;
  void read_table(const Node& node, size_t axis, InitSpec& init) const;
  [[nodiscard]] ToleranceSpec tolerance(const Node* node, std::string_view what) const;

  Limits limits_;
  Constants constants_;
  std::map<std::string, std::string, std::less<>> kinds_;
};

Snippet read_snippet(const Node& node, std::string_view what);

/// A path that is written relative to the spec.
std::string read_path(const Node& node, std::string_view what);

DType read_dtype(const std::string& name, const Location& where);

/// Reads `temps`, `steps`, `errors` and `prelude`.
PlanSpec read_plan(const Fields& fields, const Location& where, Reader reader);

}  // namespace kiln
