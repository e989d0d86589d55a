// What a service lets a request from elsewhere do.
#pragma once

#include "commands/job.hpp"
#include "select/request.hpp"

namespace kiln {

struct Policy {
  Limits limits;  ///< a request may lower these, and never raise them
  double job_seconds = 900;
  std::string device = "auto";  ///< every GPU, or the one that is named
  bool allows_host = false;
  bool allows_unconfined = false;  ///< whether it may start where compilers cannot be confined
  std::optional<int64_t> host_workers;
  std::optional<int64_t> cache_bytes;
};

Options options_of(Policy& policy);

/// Gives a job the service's trust, and its limits but for those that it lowers. The notes say which it tried to
/// raise.
std::vector<std::string> apply_policy(const Policy& policy, const Target& target, Job& job);

/// Fails if compilers cannot be confined here and the policy does not allow for that.
void require_confinement(const Policy& policy);

}  // namespace kiln
