#include "spec/target.hpp"

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace kiln {
namespace {

struct Card {
  int arch;
  int sm_count;
  int shared_kib;
};

// In rising order: an architecture that is not listed is taken for the nearest older one.
constexpr std::array<Card, 9> cards{{
    {50, 16, 48},
    {70, 80, 96},
    {75, 40, 64},
    {80, 108, 163},
    {86, 84, 99},
    {89, 128, 99},
    {90, 132, 227},
    {100, 148, 227},
    {120, 170, 99},
}};

}  // namespace

Target nominal_target(std::string_view arch_name) {
  const std::string_view suffixed = arch_name.starts_with("sm_") ? arch_name.substr(3) : arch_name;
  std::string_view digits = suffixed;
  if (digits.ends_with('a') || digits.ends_with('f')) digits.remove_suffix(1);
  const int64_t arch = parse_integer(digits).value_or(0);
  if (arch < cards.front().arch || arch > 999) {
    reject({}, "'{}' is not a GPU architecture; write one as sm_90 is written", arch_name);
  }
  Card card = cards.front();
  for (const Card& known : cards) {
    if (known.arch <= arch) card = known;
  }
  return {.arch = static_cast<int>(arch),
          .arch_name = kiln::format("sm_{}", suffixed),
          .sm_count = card.sm_count,
          .max_shared = int64_t{card.shared_kib} * 1024};
}

}  // namespace kiln
