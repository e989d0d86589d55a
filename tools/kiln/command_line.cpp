#include <CLI/CLI.hpp>
#include "base/text.hpp"
#include "subcommand.hpp"

namespace kiln {

namespace {

using Words = std::vector<std::string>;

std::string value_name(const Option& option) {
  if (!option.rules.form.empty()) return std::string(option.rules.form);
  if (!option.rules.choices.empty()) return replace_all(std::string(option.rules.choices), " ", "|");
  if (option.sets<int64_t, std::optional<int64_t>>()) return "INT";
  return option.sets<double, std::optional<double>>() ? "NUMBER" : "TEXT";
}

CLI::Option* add_flag_or_value(CLI::App& command, const Option& option) {
  const std::string flag(option.flag);
  if (option.sets<bool>()) {
    return command.add_flag_function(
        flag, [option](int64_t count) { option.set(count > 0 ? "true" : "false"); }, option.help);
  }
  const auto set_each = [option](const Words& words) {
    for (const std::string& word : words) option.set(word);
    return true;
  };
  CLI::Option* added = command.add_option(flag, CLI::callback_t(set_each), option.help)->type_name(value_name(option));
  if (option.sets<int64_t, double>()) added->default_str(option.values().front());
  if (option.sets<Words, Pairs>()) added->take_all();
  if (option.sets<Words>() && added->get_positional()) added->expected(1, -1)->allow_extra_args();
  return added;
}

void add_options(CLI::App& command, const Options& options) {
  for (const Option& option : options) {
    if (option.flag.empty()) continue;
    CLI::Option* added = add_flag_or_value(command, option)->required(option.rules.is_required);
    if (option.rules.is_limit) added->group("Limits");
    if (option.help.empty()) added->group("");
    if (!option.rules.needs.empty()) added->needs(std::string(option.rules.needs));
    if (!option.rules.excludes.empty()) added->excludes(std::string(option.rules.excludes));
  }
}

}  // namespace

Subcommand* parse_command_line(Words words, const std::vector<SubcommandEntry>& entries, const Console& console) {
  if (!words.empty() && !words[0].starts_with('-') && find_named(entries, words[0]) == nullptr) {
    reject({}, "unknown command '{}'{}", words[0], suggestion(words[0], names_of(entries)));
  }
  CLI::App app("Kiln compiles CUDA kernels at run time, checks them against a reference, and times them.", "kiln");
  app.set_version_flag("--version", "kiln " KILN_VERSION);
  app.option_defaults()->take_last();
  app.require_subcommand(0, 1);
  for (const auto& [name, help, subcommand] : entries) {
    CLI::App& command = *app.add_subcommand(name, help);
    command.add_flag("--json")->description("Print one JSON object, on failure too");
    if (std::ranges::count(words, name) > 0) add_options(command, subcommand->options());
  }
  app.add_flag("--json")->group("");

  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::CallForVersion& version) {
    console.write(std::string(version.what()) + "\n");
    return nullptr;
  } catch (const CLI::Success&) {
    console.write(app.help());
    return nullptr;
  } catch (const CLI::ParseError& error) {
    reject({}, "{}; see --help", error.what());
  }
  if (app.get_subcommands().empty()) reject({}, "name a command: {}; see --help", join(names_of(entries)));
  return find_named(entries, app.get_subcommands().front()->get_name())->subcommand.get();
}

}  // namespace kiln
