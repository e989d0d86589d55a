// The tools that MCP offers. mcp_tools.json names them.
#pragma once

#include "service/api/call.hpp"

namespace kiln {

class McpTools {
 public:
  McpTools(SharedExecutor& executor, const Catalog& catalog);

  /// As `tools/list` gives them.
  [[nodiscard]] const OrderedJson& listing() const { return listing_; }
  [[nodiscard]] bool has(const std::string& name) const { return operations_.contains(name); }

  /// As `tools/call` gives it. Arguments that do not fit are a failed call, so that a model sees why.
  [[nodiscard]] OrderedJson call(const std::string& name, const OrderedJson& arguments, const Control& control) const;

 private:
  [[nodiscard]] OrderedJson evaluate(const std::string& operation, const OrderedJson& arguments,
                                     const Control& control) const;

  SharedExecutor& executor_;
  const Catalog& catalog_;
  OrderedJson listing_;
  std::map<std::string, std::string> operations_;  ///< by tool; empty for one that starts no job
};

}  // namespace kiln
