// What a service lets a request from elsewhere do.
#pragma once

#include "commands/request.hpp"

namespace kiln {

struct Policy {
  Limits limits;  ///< a request may lower these, and never raise them
  double job_seconds = 900;
  std::string device = "auto";  ///< every GPU, or the one that is named
  bool allows_host = false;
  bool allows_unconfined = false;  ///< whether it may start where compilers cannot be confined
  std::optional<int> host_workers;
  std::optional<int64_t> cache_bytes;
};

/// Calls `visit(name, member)` for each limit that has a default, named as its flag is.
void for_each_limit(const auto& visit) {
  visit("max-spec-bytes", &Limits::spec_bytes);
  visit("max-spec-nodes", &Limits::spec_nodes);
  visit("max-spec-depth", &Limits::spec_depth);
  visit("max-expression-bytes", &Limits::expression_bytes);
  visit("max-expression-depth", &Limits::expression_depth);
  visit("max-rank", &Limits::rank);
  visit("max-steps", &Limits::steps);
  visit("max-source-bytes", &Limits::source_bytes);
  visit("max-log-bytes", &Limits::log_bytes);
  visit("max-memory-percent", &Limits::memory_percent);
  visit("compile-timeout", &Limits::compile_seconds);
  visit("compile-memory", &Limits::compile_bytes);
  visit("reference-timeout", &Limits::reference_seconds);
}

/// Gives a request the service's trust, and its limits but for those that it lowers. The notes say which it tried to
/// raise.
std::vector<std::string> apply_policy(const Policy& policy, const Target& target, Request& request);

/// Fails if compilers cannot be confined here and the policy does not allow for that.
void require_confinement(const Policy& policy);

}  // namespace kiln
