#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// What tells this build of a library or program from every other, read without loading it: its GNU build id, or
/// failing that a hash of the file.
std::string build_id(const std::string& path);

struct ThreadLocal {
  std::string name;
  bool defined = false;
  uint64_t offset = 0;  ///< in a shared object, from the start of each thread's block
  uint64_t bytes = 0;
};

/// The thread-local variables that an object file or an unstripped shared object defines or uses.
std::vector<ThreadLocal> thread_locals(const std::string& path);

/// The symbols that take up room in the sections whose names start with `prefix`. None if `image` is not ELF.
std::vector<std::string> symbols_in_sections(std::string_view image, std::string_view prefix);

/// A C++ symbol as source would spell it. Any other name, or one of over 16 KiB, is returned as it is.
std::string demangle(const std::string& name);

}  // namespace kiln
