// Landlock: Linux's way for a thread to give up its access to files.
#pragma once

#include <string>
#include <vector>

namespace kiln {

/// Files, and folders with all that is in them. One that does not exist is passed over.
struct Confinement {
  std::vector<std::string> readable;  ///< and executable
  std::vector<std::string> writable;
};

/// Empty if this kernel can confine.
std::string why_no_confinement();

/// For good, and for the threads and processes that this thread starts too.
void confine_this_thread(const Confinement& confinement);

}  // namespace kiln
