#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "spec/yaml.hpp"

namespace kiln {
namespace {

using NodePointer = std::shared_ptr<const Node>;

/// A finished node and what it amounts to once its aliases are expanded.
struct Subtree {
  NodePointer node;
  bool plain = false;  ///< an unquoted scalar
  int64_t nodes = 1;
  int64_t bytes = 0;
  int64_t height = 0;
};

/// Whether YAML has cut this text short at a comma inside brackets. Only a kernel's name has angle brackets.
bool is_unfinished(std::string_view text, bool angles) {
  const auto count = [&](char c) { return std::ranges::count(text, c); };
  return count('(') > count(')') || (angles && count('<') > 0 && !text.ends_with('>'));
}

/// The line with its value quoted, or each item of its list; empty if quoting would cure nothing.
std::string quoted_form(std::string_view line) {
  const size_t colon = line.find(": ");
  const size_t start = colon != std::string_view::npos ? colon + 2 : line.find_first_not_of(" -");
  if (start == std::string_view::npos) return "";
  const std::string_view value = trim(line.substr(start, line.find(" #", start) - start));
  const auto quote = [](std::string_view text) {
    const bool special = text.find_first_of("[!&*%") != std::string_view::npos || contains(text, ": ");
    const bool quoted = text.starts_with('"') || text.starts_with('\'');
    return special && !quoted ? kiln::format("\"{}\"", replace_all(std::string(text), "\"", "\\\""))
                              : std::string(text);
  };

  std::string cured;
  if (value.starts_with('[') || value.starts_with('{')) {
    if (!value.ends_with(value[0] == '[' ? ']' : '}')) return "";
    std::vector<std::string> items;
    for (const std::string_view item : split_arguments(value.substr(1, value.size() - 2))) {
      const std::string inner = value[0] == '[' ? quote(item) : quoted_form(item);
      items.emplace_back(inner.empty() ? item : inner);
    }
    cured = value.front() + join(items) + value.back();
  } else {
    cured = quote(value);
  }
  const auto quotes = [](std::string_view text) { return std::ranges::count(text, '"'); };
  return quotes(cured) == quotes(value) ? "" : std::string(line.substr(0, start)) + cured;
}

class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view text, std::string file, const Limits& limits)
      : lines_(split(text, '\n')), file_(std::move(file)), limits_(limits) {}

  [[nodiscard]] NodePointer root() const { return root_; }

  [[noreturn]] void refuse(const YAML::Mark& mark, const std::string& cause) const {
    const std::string cure = quoted_form(trim(line_at(mark)));
    reject(place(mark), "{}{}", cause, cure.empty() ? "" : "; quote it: " + cure);
  }

  void refuse_no_break_space(int line) const {
    if (contains(lines_[line - 1], "\u00a0"))
      reject({file_, line}, "this line has a no-break space, where YAML needs a plain one");
  }

  /// For a syntax error. Its usual causes are hard to see, and YAML often notices them a line late.
  [[noreturn]] void refuse_syntax(const YAML::Exception& error) const {
    const int last = place(error.mark).line;
    for (int number = last; number >= std::max(last - 1, 1); --number) {
      const std::string_view line = lines_[number - 1];
      const Location where{file_, number};
      if (line.starts_with("```")) reject(where, "this is a Markdown fence, not YAML: remove it and its partner");
      refuse_no_break_space(number);
      if (contains(line.substr(0, line.find_first_not_of(" \t")), "\t")) {
        reject(where, "this line is indented with a tab, and YAML allows only spaces");
      }
    }
    refuse(error.mark, "this is not valid YAML: " + error.msg);
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (!root_) return;
    // A no-break space after the first colon makes that line a document of its own.
    for (int number = 1; number < place(mark).line; ++number) refuse_no_break_space(number);
    reject(place(mark), "a spec is one YAML document, but more follows here");
  }

  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Node node{.where = place(mark)};
    // An absent value is marked where the next token starts, which may be many lines on.
    if (!open_.empty() && open_.back().kind == Node::Kind::map && open_.back().items.size() % 2 == 1) {
      node.where = open_.back().items.back().node->where;
    }
    add({.node = std::make_shared<Node>(std::move(node))}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) reject(place(mark), "this alias is inside the node that it refers to");
    check_depth(found->second.height, mark);
    count(found->second.nodes - 1, found->second.bytes, place(mark));
    add(found->second, YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    check_tag(tag, mark);
    Node node{.kind = Node::Kind::scalar, .where = place(mark), .scalar = value};
    if (token_at(mark).starts_with('|') || token_at(mark).starts_with('>')) ++node.where.line;
    count(0, std::ssize(value), node.where);
    add({.node = std::make_shared<Node>(std::move(node)), .plain = tag == "?", .bytes = std::ssize(value)}, anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    begin({Node::Kind::list, place(mark), anchor, style == YAML::EmitterStyle::Flow}, tag, mark);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    begin({Node::Kind::map, place(mark), anchor, style == YAML::EmitterStyle::Flow}, tag, mark);
  }

  void OnSequenceEnd() override { end(); }
  void OnMapEnd() override { end(); }

 private:
  struct Collection {
    Node::Kind kind;
    Location where;
    YAML::anchor_t anchor;
    bool flow;
    std::vector<Subtree> items;  ///< a map's keys and values alternate
  };

  [[nodiscard]] Location place(const YAML::Mark& mark) const {
    return {file_, std::clamp(mark.line + 1, 1, static_cast<int>(lines_.size()))};
  }

  [[nodiscard]] std::string_view line_at(const YAML::Mark& mark) const { return lines_[place(mark).line - 1]; }

  /// The source text of a node, past its anchor.
  [[nodiscard]] std::string_view token_at(const YAML::Mark& mark) const {
    std::string_view rest = line_at(mark);
    rest.remove_prefix(std::min<size_t>(mark.column, rest.size()));
    if (rest.starts_with('&')) rest.remove_prefix(std::min(rest.find(' '), rest.size()));
    return trim(rest);
  }

  void check_tag(const std::string& tag, const YAML::Mark& mark) const {
    if ((tag != "?" && tag != "!" && !tag.empty()) || token_at(mark).starts_with('!')) {
      refuse(mark, "YAML reads a leading '!' as a tag, and a spec has no tags");
    }
  }

  void check_depth(int64_t below, const YAML::Mark& mark) const {
    if (std::ssize(open_) + below > limits_.spec_depth) {
      reject(place(mark), "the spec is nested more than {} deep (--max-spec-depth)", limits_.spec_depth);
    }
  }

  void count(int64_t nodes, int64_t bytes, const Location& where) {
    nodes_ += nodes;
    bytes_ += bytes;
    if (nodes_ > limits_.spec_nodes) {
      reject(where, "the spec has more than {} nodes once aliases are expanded (--max-spec-nodes)", limits_.spec_nodes);
    }
    if (bytes_ > limits_.source_bytes) {
      reject(where, "the spec holds more than {} of text once aliases are expanded (--max-source-bytes)",
             format_bytes(limits_.source_bytes));
    }
  }

  void begin(Collection collection, const std::string& tag, const YAML::Mark& mark) {
    check_tag(tag, mark);
    check_depth(1, mark);
    open_.push_back(std::move(collection));
  }

  void add(const Subtree& subtree, YAML::anchor_t anchor) {
    count(1, 0, subtree.node->where);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = subtree;
    if (open_.empty()) {
      root_ = subtree.node;
    } else {
      open_.back().items.push_back(subtree);
    }
  }

  void end() {
    const Collection collection = std::move(open_.back());
    open_.pop_back();
    Node node{.kind = collection.kind, .where = collection.where, .children = children_of(collection)};
    if (node.is_map()) node.children = merged(node.children);

    Subtree subtree{.node = std::make_shared<Node>(std::move(node)), .height = 1};
    for (const Subtree& item : collection.items) {
      subtree.nodes += item.nodes;
      subtree.bytes += item.bytes;
      subtree.height = std::max(subtree.height, item.height + 1);
    }
    add(subtree, collection.anchor);
  }

  /// Pairs keys with values, and rejoins what YAML split at a comma inside brackets: `[ceil_div(N, 256)]`.
  [[nodiscard]] std::vector<Node::Entry> children_of(const Collection& collection) const {
    const std::vector<Subtree>& items = collection.items;
    const size_t step = collection.kind == Node::Kind::map ? 2 : 1;
    std::vector<Node::Entry> children;
    for (size_t i = 0; i + step <= items.size(); i += step) {
      const Node& first = *items[i].node;
      if (step == 2 && !first.is_scalar()) reject(first.where, "a key must be a name");
      Node::Entry child{step == 2 ? first.scalar : "", first.where, items[i + step - 1].node};

      // In a map, the rest of a split value arrives as keys without values.
      const auto continues = [&](size_t next) {
        return next + step <= items.size() && items[next].plain &&
               (step == 1 || items[next + 1].node->kind == Node::Kind::null);
      };
      const bool may_be_split = collection.flow && items[i + step - 1].plain;
      while (may_be_split && continues(i + step) && std::ssize(child.value->scalar) <= limits_.expression_bytes &&
             is_unfinished(child.value->scalar, child.name == "kernel")) {
        i += step;
        Node joined = *child.value;
        joined.scalar += ", " + items[i].node->scalar;
        child.value = std::make_shared<Node>(std::move(joined));
      }
      children.push_back(std::move(child));
    }
    return children;
  }

  /// Refuses duplicate keys and applies merge keys, whose entries give way to the map's own.
  static std::vector<Node::Entry> merged(const std::vector<Node::Entry>& entries) {
    std::map<std::string_view, int> lines;
    for (const Node::Entry& entry : entries) {
      const auto [first, fresh] = lines.emplace(entry.name, entry.where.line);
      if (!fresh) reject(entry.where, "duplicate key '{}'; it is already on line {}", entry.name, first->second);
    }
    std::vector<Node::Entry> result;
    for (const Node::Entry& entry : entries) {
      if (entry.name != "<<") {
        result.push_back(entry);
        continue;
      }
      const Node& sources = *entry.value;
      for (const Node* source : sources.is_list() ? sources.items("'<<'") : std::vector{&sources}) {
        for (const Node::Entry& taken : source->entries("what '<<' merges")) {
          if (lines.emplace(taken.name, 0).second) result.push_back(taken);
        }
      }
    }
    return result;
  }

  std::vector<std::string_view> lines_;
  std::string file_;
  Limits limits_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Subtree> anchors_;
  NodePointer root_;
  int64_t nodes_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace

NodePointer parse_yaml(const std::string& text, const std::string& file, const Limits& limits) {
  TreeBuilder builder(text, file, limits);
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    builder.refuse_syntax(error);
  }
  if (!builder.root()) reject({file, 1}, "the spec is empty");
  return builder.root();
}

}  // namespace kiln
