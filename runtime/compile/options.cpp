#include "compile/options.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "compile/flags.hpp"

namespace kiln {
namespace {

/// What a macro might subtract: the names in the files, and in the macros when every possible flag is taken for one.
Names names_in(const std::vector<std::string>& items, std::span<const SourceFile> files) {
  Names names;
  // Only an item of several words can ask, so most kernels' files need no scan.
  const auto is_one_word = [](const std::string& item) { return item.find_first_of(" \t\n") == std::string::npos; };
  if (std::ranges::all_of(items, is_one_word)) return names;
  const auto add = [&](std::string_view code) {
    for (const std::string_view name : identifiers(code)) names.emplace(name);
  };
  for (const SourceFile& file : files) add(file.text);
  for (const std::string& flag : parse_flags(items, {})) {
    if (is_macro(flag)) add(std::string_view(flag).substr(2));
  }
  return names;
}

}  // namespace

std::vector<std::string> nvrtc_options(const KernelSource& source, const Trust& trust,
                                       std::span<const SourceFile> files) {
  std::vector<std::string> options;
  for (const std::string& flag : parse_flags(source.options, names_in(source.options, files))) {
    const FlagUse use = use_of(flag);
    if (use == FlagUse::refused) {
      reject(source.where, "the option '{}' is not allowed; list folders under 'include_dirs' and use #include", flag);
    }
    if (use == FlagUse::unknown && trust.files) reject(source.where, "a service does not allow the option '{}'", flag);
    if (use != FlagUse::ignored && use != FlagUse::architecture) options.push_back(flag);
  }
  return options;
}

}  // namespace kiln
