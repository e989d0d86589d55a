#pragma once

#include "commands/engine.hpp"
#include "commands/options.hpp"

namespace kiln {

struct OutlineResult : Answer {
  std::vector<std::string> variants;  ///< that `check` would try
  std::vector<Named<int64_t>> cases;  ///< that `bench` and `tune` would take, each with the points of its search

  KILN_FIELDS_AFTER(Answer, variants, cases)
};

/// Asks a worker which parts a command's work falls into. It is not a command for users.
struct OutlineRequest : Request {
  static constexpr std::string_view name = "outline";
  using Result = OutlineResult;

  std::vector<std::string> cases;
  bool counts_points = false;

  KILN_FIELDS_AFTER(Request, cases, counts_points)
};

void perform(const OutlineRequest& request, Engine& engine, OutlineResult& result);

}  // namespace kiln
