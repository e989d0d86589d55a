#include "service/job.hpp"

#include <array>

namespace kiln {

std::optional<Verb> parse_verb(std::string_view name) {
  constexpr std::array<std::string_view, 7> names{"run", "compile", "check", "bench", "tune", "profile", "submit"};
  const auto* found = std::ranges::find(names, name);
  return found != names.end() ? std::optional(static_cast<Verb>(found - names.begin())) : std::nullopt;
}

Answer& Reply::answer() {
  return *std::visit([](Answer& held) { return &held; }, report);
}

const Answer& Reply::answer() const {
  return *std::visit([](const Answer& held) { return &held; }, report);
}

Reply failed_reply(Verb verb, const Error& error) {
  if (verb == Verb::outline) return {Outline{{error}}};
  if (verb == Verb::run || verb == Verb::compile || verb == Verb::profile) return {Result{{error}}};
  return {Series{{error}}};
}

}  // namespace kiln
