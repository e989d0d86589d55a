#include "support/basics.hpp"

#include <cuda.h>

#include <cstdlib>

#include "device/device.hpp"
#include "os/process.hpp"
#include "os/toolkit.hpp"

namespace kiln::test {

std::string source_path(const std::string& relative) {
  return path_in(file_exists("tests/support/sandbox.cpp") ? real_path(".") : KILN_SOURCE_DIR, relative);
}

bool has_gpu() {
  static const bool found = list_devices().devices.size() > 1;
  return found;
}

bool has_hopper() {
  static const bool found = has_gpu() && list_devices().devices[0].target.arch == 90;
  return found;
}

bool has_recent_toolkit() { return CUDA_VERSION >= 13000; }

std::string built_path(const std::string& name) { return path_in(folder_of(this_program()), name); }

std::string toolkit_library(const std::string& name) { return find_toolkit().library(name); }

// NOLINTBEGIN(concurrency-mt-unsafe): the caller's threads are not running
ScopedVariable::ScopedVariable(std::string name, const std::string& value)
    : name_(std::move(name)), before_(environment(name_.c_str())) {
  setenv(name_.c_str(), value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
  if (before_) {
    setenv(name_.c_str(), before_->c_str(), 1);
  } else {
    unsetenv(name_.c_str());
  }
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace kiln::test
