#pragma once

#include <string>
#include <vector>

namespace kiln {

/// What tells this build of a library or program from every other, read without loading it: its GNU build id, or
/// failing that a hash of the file.
std::string build_id(const std::string& path);

/// The thread-local symbols that an object file uses and does not define.
std::vector<std::string> undefined_thread_locals(const std::string& path);

}  // namespace kiln
