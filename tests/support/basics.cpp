#include "support/basics.hpp"

#include "base/process.hpp"
#include "base/toolkit.hpp"
#include "device/device.hpp"

namespace kiln::test {

std::string source_path(const std::string& relative) {
  return path_in(file_exists("tests/support/sandbox.cpp") ? real_path(".") : KILN_SOURCE_DIR, relative);
}

bool has_gpu() {
  static const bool found = list_devices().devices.size() > 1;
  return found;
}

std::string built_path(const std::string& name) { return path_in(folder_of(this_program()), name); }

std::string toolkit_library(const std::string& name) { return find_toolkit().library(name); }

}  // namespace kiln::test
