#include "compile/options.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln {
namespace {

/// Headers that were found this way would escape the cache key.
constexpr std::string_view refused_starts = "-I -include --include-path --pre-include -pch --pch -use-pch --use-pch";

/// Flags whose value may be the next word.
constexpr std::string_view valued =
    "-Xcompiler --compiler-options -gencode --generate-code -Xlinker -ccbin --threads "
    "-t -Xptxas --ptxas-options -maxrregcount --maxrregcount -arch --gpu-architecture -std --std";

/// NVRTC always optimises, Kiln chooses the architecture and reads the resources, and there is no host code to link.
constexpr std::string_view ignored =
    "-g -c -m64 -shared -fPIC -fopenmp -Wall -Wextra -Wno-deprecated-gpu-targets -Xcompiler "
    "--compiler-options -gencode --generate-code -Xlinker -ccbin --threads -t --expt-relaxed-constexpr "
    "--expt-extended-lambda --extended-lambda --resource-usage -res-usage -arch=native -lm";

bool is_listed(std::string_view word, std::string_view list) { return std::ranges::count(split(list, ' '), word) > 0; }

/// They bear on the code that is generated or on warnings, and name no file. Any dashes come before them.
constexpr std::string_view harmless =
    "use_fast_math fmad ftz prec-div prec-sqrt maxrregcount std arch gpu-architecture lineinfo generate-line-info G "
    "device-debug dopt restrict extra-device-vectorization default-device device-as-default-execution-space "
    "device-int128 w disable-warnings diag-suppress diag-warn diag-error undefine-macro";
constexpr std::string_view harmless_for_ptxas =
    "v verbose O0 O1 O2 O3 opt-level dlcm def-load-cache dscm def-store-cache maxrregcount register-usage-level "
    "allow-expensive-optimizations warn-spills warn-on-spills warn-lmem-usage warn-on-local-memory-usage";

bool is_listed_flag(std::string_view flag, std::string_view list) {
  const size_t name = flag.find_first_not_of('-');
  const size_t equals = std::min(flag.find('='), flag.size());
  const auto is_plain = [](char c) { return is_word_character(c) || contains("=+,", {&c, 1}); };
  return name > 0 && name < equals && is_listed(flag.substr(name, equals - name), list) &&
         std::ranges::all_of(flag.substr(equals), is_plain);
}

bool is_harmless(std::string_view flag) {
  if (flag.starts_with("-D") || flag.starts_with("-U") || flag.starts_with("--define-macro=")) return true;
  if (!flag.starts_with("-Xptxas=") && !flag.starts_with("--ptxas-options=")) return is_listed_flag(flag, harmless);
  return std::ranges::all_of(split(flag.substr(flag.find('=') + 1), ','),
                             [](std::string_view inner) { return is_listed_flag(inner, harmless_for_ptxas); });
}

/// One flag a word, with any value after '=', however the command line was cut into items.
std::vector<std::string> flags_of(const std::vector<std::string>& items) {
  std::vector<std::string> flags;
  bool awaits_value = false;
  for (const std::string& item : items) {
    const bool may_hold_spaces = item.starts_with("-D") || item.starts_with("--define-macro");
    for (const std::string_view word : may_hold_spaces ? std::vector{std::string_view(item)} : split(item, ' ')) {
      if (word.empty()) continue;
      if (awaits_value) {
        flags.back().append("=").append(word);
      } else {
        flags.emplace_back(word);
      }
      awaits_value = !awaits_value && is_listed(word, valued);
    }
  }
  return flags;
}

}  // namespace

std::vector<std::string> nvrtc_options(const KernelSource& source, const Trust& trust) {
  std::vector<std::string> options;
  for (const std::string& flag : flags_of(source.options)) {
    if (std::ranges::any_of(split(refused_starts, ' '), [&](auto start) { return flag.starts_with(start); })) {
      reject(source.where, "the option '{}' is not allowed; list folders under 'include_dirs' and use #include", flag);
    }
    const bool links = flag.starts_with("-lcu") || flag.starts_with("-L");
    const bool optimises = flag.size() == 3 && flag.starts_with("-O");
    if (links || optimises || is_listed(flag, ignored) || is_listed(flag.substr(0, flag.find('=')), ignored)) continue;
    if (trust.files && !is_harmless(flag)) reject(source.where, "a service does not allow the option '{}'", flag);
    options.push_back(flag.starts_with("--define-macro=") ? replace_all(flag, "--define-macro=", "-D") : flag);
  }
  return options;
}

}  // namespace kiln
