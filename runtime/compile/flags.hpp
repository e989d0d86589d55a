#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// What Kiln does with one of nvcc's flags.
enum class FlagUse {
  safe,          // bears on the generated code or on warnings, and names no file
  architecture,  // read by choose_architecture
  ignored,       // says nothing about device code
  refused,       // finds headers that would escape the cache key
  unknown,       // passed to NVRTC, except by a service
};

/// `flag` is one of those that parse_flags gives.
FlagUse use_of(std::string_view flag);

bool is_macro(std::string_view flag);
bool is_standard(std::string_view flag);
bool is_default_device(std::string_view flag);
bool is_lto(std::string_view flag);
/// Whether it is `-dlto`, or `-rdc` with any value. Kiln gives these to the compiler itself.
bool is_about_linking(std::string_view flag);
bool asks_for_linking(std::string_view flag);

/// With each flag once, and its last value, since NVRTC 12.4 refuses a second. Macros stay, as their order matters.
std::vector<std::string> without_repeats(const std::vector<std::string>& flags);

/// A #define or an #undef for each of the flags that is a macro.
std::string macro_directives(const std::vector<std::string>& flags);

using Names = std::set<std::string, std::less<>>;

/// One flag an element, with any value after '=', however the command line was cut into items. A macro's value may
/// have blanks: in "-DA=b -Depth" the last word is a subtraction if `Depth` is among `names`, and otherwise a flag.
std::vector<std::string> parse_flags(const std::vector<std::string>& items, const Names& names);

}  // namespace kiln
