#include "service/policy.hpp"

#include "os/confine.hpp"

namespace kiln {

Options options_of(Policy& policy) {
  return Options{
             {"--device", "", &policy.device, "auto for every GPU, or host, or cuda:N"},
             {"--allow-host", "", &policy.allows_host,
              "Let requests use the host device, and so run native code as you"},
             {"--allow-unconfined", "", &policy.allows_unconfined,
              "Start even where compilers cannot be confined with Landlock"},
             {"--host-workers",
              "",
              &policy.host_workers,
              "Jobs at once on the host device; by default a core each, up to 4",
              {.most = 256}},
             {"--job-timeout", "", &policy.job_seconds, "Seconds for a whole job", {.is_limit = true}},
             timeout_option(policy.limits),
             launcher_timeout_option(policy.limits),
         } +
         options_of(policy.limits);
}

std::vector<std::string> apply_policy(const Policy& policy, const Target& target, Job& job) {
  std::vector<std::string> notes;
  const auto hold = [&](std::string_view flag, auto asked, auto most) {
    if (asked > most) notes.push_back(kiln::format("the service holds {} to {}", flag, most));
    return asked > 0 && asked < most ? asked : most;
  };
  Limits& asked = request_of(job).limits;
  Limits usual;
  Limits held = policy.limits;
  const Options asked_options = options_of(asked);
  const Options usual_options = options_of(usual);
  const Options held_options = options_of(held);
  for (size_t i = 0; i < held_options.size(); ++i) {
    if (asked_options[i].values() == usual_options[i].values()) continue;
    const auto lower = [&]<class Number>(Number* const* limit) {
      if (limit != nullptr) **limit = hold(held_options[i].flag, *std::get<Number*>(asked_options[i].target), **limit);
    };
    lower(std::get_if<int64_t*>(&held_options[i].target));
    lower(std::get_if<double*>(&held_options[i].target));
  }
  if (asked.launch_seconds)
    held.launch_seconds = hold("--timeout", *asked.launch_seconds, held.launch_seconds_on(target.on_host));
  held.trust = {asked.trust.files, policy.allows_host};
  if (!held.trust.files) held.trust.files = std::make_shared<SentFiles>();
  asked = held;
  if (auto* check = part_of<CheckRequest>(job)) check->under_sanitizer = false;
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
