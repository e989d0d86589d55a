#include "commands/replay.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln {

std::vector<std::string> check_arguments(CheckRequest request) {
  CheckRequest blank;
  const Options defaults = options_of(blank);
  const Options options = options_of(request);
  // A file's name must not pass for a flag.
  std::vector<std::string> words{"check", (request.spec.starts_with('-') ? "./" : "") + request.spec};
  for (size_t i = 0; i < options.size(); ++i) {
    const Option& option = options[i];
    if (!option.flag.starts_with('-') || option.values() == defaults[i].values()) continue;
    for (const std::string& value : option.values()) {
      words.emplace_back(option.flag);
      if (!option.sets<bool>()) words.push_back(value);
    }
  }
  return words;
}

std::string check_command(const CheckRequest& request) {
  const auto is_plain = [](char c) { return is_word_character(c) || contains("-+=.,/:@", {&c, 1}); };
  std::string command = "kiln";
  for (const std::string& word : check_arguments(request)) {
    command += " " + (std::ranges::all_of(word, is_plain) ? word : "'" + replace_all(word, "'", "'\\''") + "'");
  }
  return command;
}

}  // namespace kiln
