// Requests as JSON, both ways, and replies as JSON.
#pragma once

#include "report/json_parts.hpp"
#include "service/api/catalog.hpp"
#include "service/executor.hpp"

namespace kiln {

/// A job, and how its reply is wanted.
struct ApiCall {
  std::string operation;
  Job job;
  std::vector<std::string> renderings;
  std::optional<Error> flaw;  ///< if set, it is the answer, and there is nothing to do
  int64_t bytes = 0;          ///< of its files
  std::string warning;        ///< about how the request was read

  [[nodiscard]] Reply perform(Executor& executor, const Control& control) const;
};

/// `json` must fit the operation's schema.
ApiCall read_call(const std::string& operation, OrderedJson json, const Catalog& catalog);

/// Only what differs from the defaults, with the request's sent files.
OrderedJson write_call(Job job, const std::vector<std::string>& renderings);

/// What the command prints with --json, and the renderings and files that were asked for.
std::string reply_json(const Reply& reply, const std::vector<std::string>& renderings);

}  // namespace kiln
