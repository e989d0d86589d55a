#pragma once

#include "evaluate/cache_care.hpp"
#include "evaluate/draft.hpp"

namespace kiln {

struct Invocation {
  std::string command;  ///< empty if `help` is all that was asked for
  std::string help;
  Request request;
  bool csv = false;
  bool watch = false;
  std::string page;  ///< where the report goes as HTML
  DraftOrder draft;
  CacheAction cache_action = CacheAction::stats;
  std::optional<int64_t> cache_bytes;
};

/// Fails with `invalid_input` on flags that make no sense.
Invocation parse_command_line(std::vector<std::string> words);

}  // namespace kiln
