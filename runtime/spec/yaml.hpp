// YAML as a tree that remembers lines. It is built from yaml-cpp's events rather than its nodes, which accept duplicate
// keys, ignore merge keys, and expand aliases without bound.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/limits.hpp"

namespace kiln {

struct Node {
  enum class Kind { null, scalar, list, map };

  struct Entry {
    std::string name;
    Location where;
    std::shared_ptr<const Node> value;
  };

  Kind kind = Kind::null;
  Location where;  ///< for a block scalar, the first line of its text
  std::string scalar;
  std::vector<Entry> children;  ///< a list's have no names

  [[nodiscard]] bool is_scalar() const { return kind == Kind::scalar; }
  [[nodiscard]] bool is_list() const { return kind == Kind::list; }
  [[nodiscard]] bool is_map() const { return kind == Kind::map; }

  // Each of these fails, naming `what`, if the node is of another kind.
  [[nodiscard]] const std::string& text(std::string_view what) const;
  [[nodiscard]] bool flag(std::string_view what) const;
  /// A lone scalar counts as a list of one.
  [[nodiscard]] std::vector<const Node*> items(std::string_view what) const;
  /// Nothing at all counts as an empty map.
  [[nodiscard]] const std::vector<Entry>& entries(std::string_view what) const;
};

std::shared_ptr<const Node> parse_yaml(const std::string& text, const std::string& file, const Limits& limits);

/// A map with a fixed set of keys. Any other key is an error that suggests the nearest.
class Fields {
 public:
  Fields(const Node& node, std::string what, const std::vector<std::string>& allowed);

  [[nodiscard]] const Node* find(std::string_view key) const;
  [[nodiscard]] const Node& at(std::string_view key) const;
  [[nodiscard]] bool flag(std::string_view key) const;
  /// The entries or items under a key; none if it is absent.
  [[nodiscard]] std::vector<Node::Entry> entries(std::string_view key) const;
  [[nodiscard]] std::vector<const Node*> items(std::string_view key) const;

 private:
  const Node* node_;
  std::string what_;
};

}  // namespace kiln
