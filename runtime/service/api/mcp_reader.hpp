// MCP's input, cut into lines of JSON. A line that cannot be read still gives up the ids of its requests, so that no
// client is left waiting.
#pragma once

#include "report/json_parts.hpp"

namespace kiln {

struct McpLine {
  OrderedJson json;
  std::string flaw;  ///< why there is no `json`
  bool has_bad_syntax = false;
  bool is_batch = false;
  std::vector<OrderedJson> ids;  ///< for a line with a flaw
};

inline bool is_request_id(const OrderedJson& id) { return id.is_string() || id.is_number(); }

class McpReader {
 public:
  explicit McpReader(std::function<void(const McpLine&)> take, size_t most_line_bytes = 256 << 20)
      : take_(std::move(take)), most_line_bytes_(most_line_bytes) {}

  /// Hands over each line that these bytes end, unless it is blank.
  void add(std::string_view bytes);

 private:
  /// Follows only strings and brackets, so it works on text of any size and depth, and on much that is not JSON.
  struct IdFinder {
    void add(char c);
    void end_member();

    std::vector<OrderedJson> ids;
    char first_bracket = 0;
    int64_t depth = 0;
    bool is_in_string = false;
    bool is_escaped = false;
    std::string member;  ///< the start of the message's current member
  };

  void end_line();

  std::function<void(const McpLine&)> take_;
  size_t most_line_bytes_;
  std::string text_;
  IdFinder finder_;
};

}  // namespace kiln
