#pragma once

#include "commands/cache.hpp"
#include "commands/new.hpp"
#include "service/http/settings.hpp"
#include "service/policy.hpp"
#include "service/queue/consumer.hpp"

namespace kiln {

struct ServiceOptions {
  Policy policy;
  HttpSettings http;
  std::string token_file;
  std::vector<std::string> problems;
  double lease_seconds = default_lease_seconds;
};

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
  std::string server;
  std::string queue;
  std::string queue_arch;
  ServiceOptions service;
};

/// Fails with `invalid_input` on flags that make no sense.
Invocation parse_command_line(std::vector<std::string> words);

}  // namespace kiln
