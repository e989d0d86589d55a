// What `kiln cache` does.
#pragma once

#include "cache/cache.hpp"
#include "select/result.hpp"

namespace kiln {

enum class CacheAction { stats, list, verify, prune, clear };

struct CacheResult : Answer {
  struct Row {
    std::string key;
    std::string kernel;  ///< its C++ name, or what else the entry is
    int64_t bytes = 0;
    double idle_seconds = 0;
  };

  CacheAction action = CacheAction::stats;
  CacheSettings settings;
  // What is left afterwards.
  int64_t entries = 0;
  int64_t bytes = 0;
  int64_t tuning_records = 0;
  std::vector<Row> rows;  ///< for `list` every entry, and for `verify` those that were damaged
  Removal removed;
};

CacheResult run_cache_action(CacheAction action, const CacheSettings& settings);

}  // namespace kiln
