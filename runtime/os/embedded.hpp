// The specs, kernel sources and shims that are embedded in the program. They appear as files under `<kiln>/`, so
// that one search serves them and the files on disk.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.hpp"

namespace kiln {

struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

/// Every embedded file, sorted by name. The build generates its definition.
std::span<const EmbeddedFile> embedded_files();

/// The path of a file or folder, given its path in Kiln's source tree.
std::string embedded_path(std::string_view relative);

/// The files under a folder of Kiln's source tree, named relative to it.
std::vector<EmbeddedFile> embedded_under(std::string_view folder);

bool text_exists(const std::string& path, const Trust& trust);

/// A cap on the size of what is read, and the flag that raises it.
struct SizeLimit {
  int64_t bytes;
  std::string_view flag;
};

/// A bundled file or one of the user's, as UTF-8 with plain newlines.
std::string read_text(const std::string& path, SizeLimit limit, const Trust& trust);

}  // namespace kiln
