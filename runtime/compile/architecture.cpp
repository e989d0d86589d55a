#include "compile/architecture.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "compile/flags.hpp"

namespace kiln {
namespace {

bool has_suffix(std::string_view arch) { return arch.ends_with('a') || arch.ends_with('f'); }

/// Every sm_90a, compute_90a or lto_90a in the flags, in the first spelling.
std::vector<Target> architectures_in(const std::vector<std::string>& flags) {
  std::vector<Target> found;
  for (const std::string& flag : flags) {
    if (use_of(flag) != FlagUse::architecture) continue;
    const std::string value = replace_all(replace_all(flag.substr(flag.find('=') + 1), "\"", " "), "'", " ");
    for (const std::string_view word : identifiers(value)) {
      if (word == "arch" || word == "code" || word == "native" || word == "all" || word == "major") continue;
      const bool is_virtual = word.starts_with("compute_") || word.starts_with("lto_");
      found.push_back(nominal_target(is_virtual ? "sm" + std::string(word.substr(word.find('_'))) : std::string(word)));
    }
  }
  return found;
}

bool serves(const Target& named, const Target& target) {
  if (named.arch_name.ends_with('a')) return named.arch == target.arch;
  return named.arch <= target.arch && (!has_suffix(named.arch_name) || named.arch / 10 == target.arch / 10);
}

/// Headers such as CuTe's compile without these instructions, and then trap.
bool uses_specific_instructions(std::span<const SourceFile> files, int arch) {
  return std::ranges::any_of(files, [&](const SourceFile& file) {
    if (arch == 90) return contains(file.text, "wgmma.") || contains(file.text, "setmaxnreg.");
    return (arch / 10 == 10 || arch / 10 == 11) && contains(file.text, "tcgen05.");
  });
}

}  // namespace

std::string choose_architecture(const KernelSource& source, std::span<const SourceFile> files, const Target& target) {
  std::vector<Target> named =
      with_location(source.where, [&] { return architectures_in(parse_flags(source.options, {})); });
  if (!named.empty() && std::ranges::none_of(named, [&](const Target& one) { return serves(one, target); })) {
    fail(Status::unsupported, source.where, "the options build this kernel for {}, which {} cannot load",
         named.back().arch_name, target.arch_name);
  }
  std::erase_if(named, [&](const Target& one) { return !serves(one, target) || !has_suffix(one.arch_name); });
  const auto specificity = [](const Target& one) { return std::pair{one.arch_name.ends_with('a'), one.arch}; };
  if (!named.empty()) return std::ranges::max(named, {}, specificity).arch_name;
  const bool is_specific = !has_suffix(target.arch_name) && uses_specific_instructions(files, target.arch);
  return target.arch_name + (is_specific ? "a" : "");
}

std::optional<std::string> architecture_needed(const std::string& arch, std::string_view log) {
  if (has_suffix(arch) || nominal_target(arch).arch < 90 || !contains(log, "not supported on .target")) {
    return std::nullopt;
  }
  return arch + "a";
}

}  // namespace kiln
