#include "service/policy.hpp"

#include "os/confine.hpp"

namespace kiln {

std::vector<std::string> apply_policy(const Policy& policy, const Target& target, Request& request) {
  std::vector<std::string> notes;
  const auto hold = [&](std::string_view name, auto asked, auto most) {
    if (asked > most) notes.push_back(kiln::format("the service holds --{} to {}", name, most));
    return asked > 0 && asked < most ? asked : most;
  };
  Limits limits = policy.limits;
  for_each_limit([&](std::string_view name, auto member) {
    if (request.limits.*member != Limits{}.*member) limits.*member = hold(name, request.limits.*member, limits.*member);
  });
  if (const auto asked = request.limits.launch_seconds) {
    limits.launch_seconds = hold("timeout", *asked, limits.launch_seconds_on(target.on_host));
  }
  limits.trust = {request.limits.trust.files, policy.allows_host};
  if (!limits.trust.files) limits.trust.files = std::make_shared<SentFiles>();
  request.limits = limits;
  request.under_sanitizer = false;
  return notes;
}

void require_confinement(const Policy& policy) {
  const std::string reason = why_no_confinement();
  if (reason.empty() || policy.allows_unconfined) return;
  fail(Status::environment_error, {},
       "{}, so a request could make a compiler read any of this user's files; give --allow-unconfined to start anyway",
       reason);
}

}  // namespace kiln
