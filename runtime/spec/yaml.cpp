#include "spec/yaml.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln {
namespace {

[[noreturn]] void wrong_kind(const Node& node, std::string_view what, std::string_view wanted) {
  std::string found = "empty";
  if (node.is_scalar()) found = kiln::format("'{}'", node.scalar.substr(0, 40));
  if (node.is_list()) found = "a list";
  if (node.is_map()) found = "a map";
  reject(node.where, "{} must be {}, but it is {}", what, wanted, found);
}

}  // namespace

const std::string& Node::text(std::string_view what) const {
  if (is_map() && children.size() == 1 && contains(children[0].name, "?") && children[0].value->is_scalar()) {
    reject(where, "YAML reads the ':' in {} as a key; quote it: \"{} : {}\"", what, children[0].name,
           children[0].value->scalar);
  }
  if (!is_scalar()) wrong_kind(*this, what, "a single value");
  return scalar;
}

bool Node::flag(std::string_view what) const {
  for (const char* yes : {"true", "True", "TRUE", "yes", "on"}) {
    if (scalar == yes) return true;
  }
  for (const char* no : {"false", "False", "FALSE", "no", "off"}) {
    if (scalar == no) return false;
  }
  wrong_kind(*this, what, "true or false");
}

std::vector<const Node*> Node::items(std::string_view what) const {
  if (is_scalar()) return {this};
  if (!is_list()) wrong_kind(*this, what, "a list");
  std::vector<const Node*> nodes(children.size());
  std::ranges::transform(children, nodes.begin(), [](const Entry& entry) { return entry.value.get(); });
  return nodes;
}

const std::vector<Node::Entry>& Node::entries(std::string_view what) const {
  if (!is_map() && kind != Kind::null) wrong_kind(*this, what, "a map of 'name: value' entries");
  return children;
}

Fields::Fields(const Node& node, std::string what, const std::vector<std::string>& allowed)
    : node_(&node), what_(std::move(what)) {
  for (const Node::Entry& entry : node.entries(what_)) {
    if (std::ranges::find(allowed, entry.name) == allowed.end()) {
      reject(entry.where, "unknown key '{}' in {}{}", entry.name, what_, suggestion(entry.name, allowed));
    }
  }
}

const Node* Fields::find(std::string_view key) const {
  const Node::Entry* entry = find_named(node_->children, key);
  return entry != nullptr ? entry->value.get() : nullptr;
}

const Node& Fields::at(std::string_view key) const {
  if (const Node* value = find(key)) return *value;
  reject(node_->where, "{} needs '{}'", what_, key);
}

bool Fields::flag(std::string_view key) const {
  const Node* value = find(key);
  return value != nullptr && value->flag(kiln::format("'{}'", key));
}

std::vector<Node::Entry> Fields::entries(std::string_view key) const {
  const Node* value = find(key);
  return value != nullptr ? value->entries(kiln::format("'{}'", key)) : std::vector<Node::Entry>{};
}

std::vector<const Node*> Fields::items(std::string_view key) const {
  const Node* value = find(key);
  return value != nullptr ? value->items(kiln::format("'{}'", key)) : std::vector<const Node*>{};
}

}  // namespace kiln
