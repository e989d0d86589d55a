#include "os/shared_library.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace kiln {

SharedLibrary::SharedLibrary(std::string path, Lifetime lifetime) : path_(std::move(path)) {
  const int flags = lifetime == Lifetime::process ? RTLD_LAZY | RTLD_NODELETE : RTLD_NOW;
  void* handle = dlopen(path_.c_str(), flags | RTLD_LOCAL);
  if (handle == nullptr) fail(Status::environment_error, {}, "cannot load {}", static_cast<const char*>(dlerror()));
  handle_ = {handle, dlclose};
}

void* SharedLibrary::address(const char* name) const {
  void* symbol = dlsym(handle_.get(), name);
  if (symbol == nullptr) fail(Status::environment_error, {}, "{} has no {}: it is too old", path_, name);
  return symbol;
}

}  // namespace kiln
