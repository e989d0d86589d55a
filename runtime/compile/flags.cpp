#include "compile/flags.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "base/text.hpp"

namespace kiln {
namespace {

/// Flags that Kiln treats alike, without their dashes.
struct FlagGroup {
  FlagUse use;
  bool takes_value;  // as `-flag=value` or `-flag value`
  std::string_view names;
};

// NVRTC always optimises, Kiln reads the resources, and there is no host code to link.
constexpr std::array nvcc_flags{
    FlagGroup{FlagUse::safe, true,
              "D U define-macro undefine-macro Xptxas ptxas-options maxrregcount std fmad ftz "
              "prec-div prec-sqrt dopt diag-suppress diag-warn diag-error rdc relocatable-device-code"},
    FlagGroup{FlagUse::safe, false,
              "use_fast_math lineinfo generate-line-info G device-debug restrict extra-device-vectorization "
              "default-device device-as-default-execution-space device-int128 w disable-warnings "
              "dc device-c dlto dlink-time-opt"},
    FlagGroup{FlagUse::architecture, true, "arch gpu-architecture code gpu-code gencode generate-code"},
    FlagGroup{FlagUse::ignored, true,
              "Xcompiler compiler-options Xlinker Xfatbin ccbin threads t x optimize "
              "default-stream"},
    FlagGroup{FlagUse::ignored, false,
              "g c m64 shared fPIC fopenmp Wall Wextra Wno-deprecated-gpu-targets expt-relaxed-constexpr "
              "expt-extended-lambda extended-lambda resource-usage res-usage lm"},
};

constexpr std::string_view cumulative_flags = "Xptxas ptxas-options diag-suppress diag-warn diag-error";

constexpr auto synonyms =
    std::to_array<std::string_view>({"lineinfo generate-line-info", "G device-debug", "w disable-warnings",
                                     "default-device device-as-default-execution-space"});

constexpr std::string_view safe_for_ptxas =
    "v verbose O0 O1 O2 O3 opt-level dlcm def-load-cache dscm def-store-cache maxrregcount register-usage-level "
    "allow-expensive-optimizations warn-spills warn-on-spills warn-lmem-usage warn-on-local-memory-usage";

constexpr std::string_view refused_prefixes = "-I -include --include-path --pre-include -pch --pch -use-pch --use-pch";

/// "std" for "--std=c++20". Empty for a word that is no flag.
std::string_view flag_name(std::string_view flag) {
  if (!flag.starts_with('-')) return {};
  flag = flag.substr(0, flag.find('='));
  return flag.substr(std::min(flag.find_first_not_of('-'), flag.size()));
}

/// "c++20" for "--std=c++20".
std::string_view flag_value(std::string_view flag) {
  return contains(flag, "=") ? flag.substr(flag.find('=') + 1) : "";
}

bool is_listed(std::string_view flag, std::string_view names) {
  return std::ranges::count(split(names, ' '), flag_name(flag)) > 0;
}

std::string_view short_name(std::string_view flag) {
  const auto* names = std::ranges::find_if(synonyms, [&](std::string_view some) { return is_listed(flag, some); });
  return names == synonyms.end() ? flag_name(flag) : names->substr(0, names->find(' '));
}

const FlagGroup* group_of(std::string_view flag) {
  for (const FlagGroup& group : nvcc_flags) {
    if (is_listed(flag, group.names)) return &group;
  }
  return nullptr;
}

/// Whether the flag's value cannot be a path or a further flag.
bool has_plain_value(std::string_view flag) {
  return std::ranges::all_of(flag_value(flag), [](char c) { return is_word_character(c) || contains("=+,", {&c, 1}); });
}

bool is_for_ptxas(std::string_view flag) {
  return flag.starts_with("-Xptxas=") || flag.starts_with("--ptxas-options=");
}

/// Whether the next word is this flag's value.
bool lacks_value(std::string_view word) {
  const FlagGroup* group = group_of(word);
  return group != nullptr && group->takes_value && !contains(word, "=");
}

/// Macros in the one spelling that the host device reads too.
std::string normalised(std::string_view flag) {
  if (flag.starts_with("--define-macro=") || flag.starts_with("-D=")) return "-D" + std::string(flag_value(flag));
  if (flag.starts_with("--undefine-macro=") || flag.starts_with("-U=")) return "-U" + std::string(flag_value(flag));
  return std::string(flag);
}

/// In `-DA=b -x` and `-DA=b -Length` the last word is a subtraction, and in `-DA=b -O3` it is a flag.
bool continues_macro(std::string_view word, const Names& names) {
  if (!word.starts_with('-')) return true;
  const std::string_view subtracted(word.begin() + 1,
                                    std::find_if_not(word.begin() + 1, word.end(), is_word_character));
  if (names.contains(subtracted)) return true;
  if (is_macro(word)) return false;
  if (word.size() <= 2 || (word.starts_with("-L") && !contains(word, "/"))) return true;
  const FlagUse use = use_of(normalised(word));
  return use == FlagUse::unknown || use == FlagUse::refused;
}

struct Word {
  std::string_view text;  // empty between two blanks, which a macro's value keeps
  bool starts_item;
};

/// Cuts each item at the blanks that are outside a string.
std::vector<Word> split_into_words(const std::vector<std::string>& items) {
  std::vector<Word> words;
  for (const std::string& untrimmed : items) {
    const std::string_view item = trim(untrimmed);
    size_t start = 0;
    bool in_string = false;
    for (size_t at = 0; at < item.size(); at += item[at] == '\\' ? 2 : 1) {
      if (item[at] == '"') in_string = !in_string;
      if (in_string || !contains(" \t\n", item.substr(at, 1))) continue;
      words.push_back({item.substr(start, at - start), start == 0});
      start = at + 1;
    }
    words.push_back({item.substr(start), start == 0});
  }
  return words;
}

/// Takes the next word that is not empty. It is empty at the end.
std::string_view take_word(std::span<const Word>& words) {
  std::string_view word;
  for (; word.empty() && !words.empty(); words = words.subspan(1)) word = words[0].text;
  return word;
}

/// Takes a flag and its value. It is empty at the end.
std::string take_flag(std::span<const Word>& words, const Names& names) {
  std::string flag(take_word(words));
  if (lacks_value(flag)) {
    const std::string_view value = take_word(words);
    if (!value.empty()) flag.append("=").append(value);
  }
  flag = normalised(flag);
  if (!flag.starts_with("-D")) return flag;
  for (; !words.empty() && !words[0].starts_item && continues_macro(words[0].text, names); words = words.subspan(1)) {
    flag.append(" ").append(words[0].text);
  }
  return flag;
}

}  // namespace

bool is_macro(std::string_view flag) { return flag.starts_with("-D") || flag.starts_with("-U"); }

bool is_standard(std::string_view flag) { return flag_name(flag) == "std"; }
bool is_default_device(std::string_view flag) {
  return is_listed(flag, "default-device device-as-default-execution-space");
}
bool is_lto(std::string_view flag) { return is_listed(flag, "dlto dlink-time-opt"); }
bool is_about_linking(std::string_view flag) {
  return is_lto(flag) || is_listed(flag, "rdc relocatable-device-code dc device-c");
}
bool asks_for_linking(std::string_view flag) { return is_about_linking(flag) && flag_value(flag) != "false"; }

std::vector<std::string> without_repeats(const std::vector<std::string>& flags) {
  std::vector<std::string> kept;
  std::map<std::string_view, size_t> places;
  for (const std::string& flag : flags) {
    const bool adds_up = group_of(flag) == nullptr || is_listed(flag, cumulative_flags);
    const auto [place, is_new] = places.emplace(adds_up ? flag : short_name(flag), kept.size());
    (is_new || is_macro(flag) ? kept.emplace_back() : kept[place->second]) = flag;
  }
  return kept;
}

std::string macro_directives(const std::vector<std::string>& flags) {
  std::string lines;
  for (const std::string& flag : flags) {
    if (!is_macro(flag)) continue;
    const std::string name = flag.substr(2, flag.find('=') - 2);
    lines += flag[1] == 'U' ? kiln::format("#undef {}\n", name)
                            : kiln::format("#define {} {}\n", name, contains(flag, "=") ? flag_value(flag) : "1");
  }
  return lines;
}

FlagUse use_of(std::string_view flag) {
  for (const std::string_view prefix : split(refused_prefixes, ' ')) {
    if (flag.starts_with(prefix)) return FlagUse::refused;
  }
  const bool links = flag.starts_with("-lcu") || flag.starts_with("-L");
  const bool optimises = flag.size() == 3 && flag.starts_with("-O");
  if (links || optimises) return FlagUse::ignored;
  if (is_macro(flag)) return FlagUse::safe;
  if (is_for_ptxas(flag)) {
    const std::string_view inner = flag_value(flag);
    return is_listed(inner, safe_for_ptxas) && has_plain_value(inner) ? FlagUse::safe : FlagUse::unknown;
  }
  const FlagGroup* group = group_of(flag);
  if (group == nullptr || (group->use == FlagUse::safe && !has_plain_value(flag))) return FlagUse::unknown;
  return group->use;
}

std::vector<std::string> parse_flags(const std::vector<std::string>& items, const Names& names) {
  const std::vector<Word> all_words = split_into_words(items);
  std::span<const Word> words = all_words;
  std::vector<std::string> flags;
  for (std::string flag = take_flag(words, names); !flag.empty(); flag = take_flag(words, names)) {
    if (!is_for_ptxas(flag)) {
      flags.push_back(flag);
      continue;
    }
    // NVRTC would hand ptxas a list such as `-O3,-v` as if it were one flag.
    const std::string prefix = flag.substr(0, flag.find('=') + 1);
    for (const std::string_view inner : split(flag_value(flag), ',')) flags.push_back(prefix + std::string(inner));
  }
  return flags;
}

}  // namespace kiln
