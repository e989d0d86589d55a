#include "commands/replay.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln {

std::vector<std::string> check_arguments(const Request& request) {
  const Request usual;
  // A file's name must not pass for a flag.
  std::vector<std::string> words{"check", (request.spec.starts_with('-') ? "./" : "") + request.spec};
  const auto add = [&](const char* flag, const auto& value, const auto& unless) {
    if (value != unless) words.insert(words.end(), {flag, kiln::format("{}", value)});
  };
  const auto add_pairs = [&](const char* flag, const std::vector<Named<std::string>>& pairs) {
    for (const auto& [name, value] : pairs) add(flag, name.empty() ? value : kiln::format("{}={}", name, value), "");
  };
  add("--variant", request.variant, usual.variant);
  add("--case", request.case_name, usual.case_name);
  add("--dtype", request.dtype, usual.dtype);
  add("--device", request.device, usual.device);
  add_pairs("-D", request.settings);
  add_pairs("--input", request.inputs);
  add_pairs("--expect", request.expected);
  add("--input-scale", request.input_scale, usual.input_scale);
  add("--jitter", request.jitter, usual.jitter);
  add("--timeout", request.limits.launch_seconds.value_or(0), 0.0);
  if (!request.use_tuning) words.emplace_back("--no-tuning");
  if (request.sanitize) words.emplace_back("--sanitize");
  words.insert(words.end(),
               {"--trials", std::to_string(request.trials), "--seed", std::to_string(request.seed.value_or(0))});
  return words;
}

std::string check_command(const Request& request) {
  const auto is_plain = [](char c) { return is_word_character(c) || contains("-+=.,/:@", {&c, 1}); };
  std::string command = "kiln";
  for (const std::string& word : check_arguments(request)) {
    command += " " + (std::ranges::all_of(word, is_plain) ? word : "'" + replace_all(word, "'", "'\\''") + "'");
  }
  return command;
}

}  // namespace kiln
