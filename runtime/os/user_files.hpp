// Every file that a spec or a request names is reached through here. A request from elsewhere brings its files with it,
// and its paths are then only keys to those: they never reach the file system.
#pragma once

#include "base/limits.hpp"
#include "os/files.hpp"

namespace kiln {

/// The key that a path has among files that were sent.
std::string sent_name(const std::string& path);

bool input_exists(const std::string& path, const Trust& trust);
InputFile open_input(const std::string& path, const Trust& trust);

/// The same for all paths to one file.
std::string input_identity(const std::string& path, const Trust& trust);

}  // namespace kiln
