// Options to and from the words of a command line.
#include <algorithm>
#include <cstdlib>
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "commands/options.hpp"
#include "os/files.hpp"

namespace kiln {

namespace {

[[noreturn]] void refuse(const Option& option, std::string_view wanted, std::string_view text) {
  reject({}, "{} takes {}, not '{}'", option.flag.substr(option.flag.rfind(',') + 1), wanted, text);
}

bool is_in_bounds(double value, const OptionRules& rules) {
  return (rules.least ? value >= *rules.least : value > 0) && value <= rules.most.value_or(HUGE_VAL);
}

/// `what` is "number" or "whole number".
std::string describe_bounds(std::string_view what, const OptionRules& rules) {
  if (!rules.least)
    return kiln::format("a positive {}{}", what, rules.most ? kiln::format(" up to {}", *rules.most) : "");
  if (!rules.most) return kiln::format("a {} of {} or more", what, *rules.least);
  return kiln::format("a {} from {} to {}", what, *rules.least, *rules.most);
}

int64_t read_integer(const Option& option, const std::string& text) {
  const bool is_size = option.rules.form == "SIZE";
  const std::optional<int64_t> value = is_size ? parse_size(text) : parse_integer(text);
  if (value && is_in_bounds(static_cast<double>(*value), option.rules)) return *value;
  refuse(option, is_size ? "a size such as 500MiB" : describe_bounds("whole number", option.rules), text);
}

double read_number(const Option& option, const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (!text.empty() && *end == '\0' && is_in_bounds(value, option.rules)) return value;
  refuse(option, describe_bounds("number", option.rules), text);
}

std::string read_choice(const Option& option, const std::string& text) {
  const std::vector<std::string_view> choices = split(option.rules.choices, ' ');
  if (option.rules.choices.empty() || std::ranges::count(choices, text) > 0) return text;
  reject({}, "{} cannot be '{}'{}", option.flag, text, suggestion(text, {choices.begin(), choices.end()}));
}

Named<std::string> read_pair(const Option& option, const std::string& text) {
  const size_t equals = text.find('=');
  const std::string name = text.substr(0, equals);
  const bool takes_path = option.rules.form.starts_with('[');
  if (equals == 0 || (equals == std::string::npos && !takes_path)) refuse(option, option.rules.form, text);
  // A path may contain '=', as in runs/lr=0.1/x.npz.
  if (takes_path && (equals == std::string::npos || !is_identifier(name) || file_exists(text))) return {"", text};
  return {name, text.substr(equals + 1)};
}

void add_items(std::vector<std::string>& list, const std::string& text, bool takes_commas) {
  if (!takes_commas) return list.push_back(text);
  for (const std::string_view item : split(text, ',')) {
    if (!item.empty()) list.emplace_back(item);
  }
}

}  // namespace

void Option::set(const std::string& text) const {
  std::visit(Overloaded{[&](bool* value) { *value = (text == "true") != is_negated(); },
                        [&](int64_t* value) { *value = read_integer(*this, text); },
                        [&](double* value) { *value = read_number(*this, text); },
                        [&](std::optional<int64_t>* value) { *value = read_integer(*this, text); },
                        [&](std::optional<double>* value) { *value = read_number(*this, text); },
                        [&](std::string* value) { *value = read_choice(*this, text); },
                        [&](std::vector<std::string>* list) { add_items(*list, text, rules.takes_commas); },
                        [&](Pairs* pairs) { pairs->push_back(read_pair(*this, text)); }},
             target);
}

std::vector<std::string> Option::values() const {
  std::vector<std::string> words;
  const auto add = [&](const auto& value) { words.push_back(kiln::format("{}", value)); };
  const auto add_pairs = [&](Pairs* pairs) {
    for (const auto& [name, value] : *pairs) add(name.empty() ? value : kiln::format("{}={}", name, value));
  };
  std::visit(
      Overloaded{[&](bool* value) { add(*value != is_negated()); },
                 [&]<class T>(std::optional<T>* value) {
                   if (*value) add(**value);
                 },
                 [&](std::vector<std::string>* list) { words = *list; }, add_pairs, [&](auto* value) { add(*value); }},
      target);
  return words;
}

}  // namespace kiln
