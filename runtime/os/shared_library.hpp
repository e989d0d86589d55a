#pragma once

#include <string>

#include "base/handle.hpp"

namespace kiln {

/// A library opened at run time, so that the program starts without it and pays for it only on use.
class SharedLibrary {
 public:
  /// NVIDIA's libraries keep threads and exit handlers, so they must stay mapped once loaded.
  enum class Lifetime { process, handle };

  explicit SharedLibrary(std::string path, Lifetime lifetime = Lifetime::process);

  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(address(name));
  }

 private:
  [[nodiscard]] void* address(const char* name) const;

  std::string path_;
  Handle<void*> handle_;
};

}  // namespace kiln

#define KILN_STRINGIFY(name) #name

/// Declares a member with the name and type of a C function, taken from the member `library`. The name is expanded
/// first, because CUDA's headers define many names as their versioned symbols.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name being declared
#define KILN_IMPORT(name) decltype(&::name) name = library.function<decltype(::name)>(KILN_STRINGIFY(name))
