#include "compile/linker.hpp"

#define NVJITLINK_NO_INLINE
#include <nvJitLink.h>

#include "base/text.hpp"

namespace kiln {
namespace {

/// The header declares these under versioned names. The library has the plain ones too.
struct LinkerApi {
  using GetSize = nvJitLinkResult(nvJitLinkHandle, size_t*);
  using Get = nvJitLinkResult(nvJitLinkHandle, char*);

  SharedLibrary library;
  nvJitLinkResult (*create)(nvJitLinkHandle*, uint32_t, const char**) =
      library.function<std::remove_pointer_t<decltype(create)>>("nvJitLinkCreate");
  nvJitLinkResult (*destroy)(nvJitLinkHandle*) =
      library.function<std::remove_pointer_t<decltype(destroy)>>("nvJitLinkDestroy");
  nvJitLinkResult (*add)(nvJitLinkHandle, nvJitLinkInputType, const void*, size_t,
                         const char*) = library.function<std::remove_pointer_t<decltype(add)>>("nvJitLinkAddData");
  nvJitLinkResult (*complete)(nvJitLinkHandle) =
      library.function<std::remove_pointer_t<decltype(complete)>>("nvJitLinkComplete");

  /// `what` is "ErrorLog", "InfoLog", "LinkedCubin" or "LinkedPtx".
  [[nodiscard]] std::string fetch(nvJitLinkHandle linker, const std::string& what) const {
    size_t size = 0;
    library.function<GetSize>(("nvJitLinkGet" + what + "Size").c_str())(linker, &size);
    std::string bytes(size, '\0');
    if (size > 0) library.function<Get>(("nvJitLinkGet" + what).c_str())(linker, bytes.data());
    return bytes;
  }
};

}  // namespace

Translation link_code(const Toolkit& toolkit, std::span<const SourceFile> inputs, const std::string& arch,
                      LinkMode mode) {
  const LinkerApi api{SharedLibrary(toolkit.library("nvJitLink"))};
  const std::string target = "-arch=" + arch;
  std::vector<const char*> options{target.c_str(), "-verbose", "-no-cache", "-Xptxas=-v"};
  if (mode != LinkMode::plain) options.push_back("-lto");
  if (mode == LinkMode::to_ptx) options.insert(options.end(), {"-ptx", "-lineinfo"});
  nvJitLinkHandle linker = nullptr;
  if (api.create(&linker, options.size(), options.data()) != NVJITLINK_SUCCESS) {
    fail(Status::environment_error, {}, "this toolkit's nvJitLink cannot link for {}", arch);
  }
  const Handle<nvJitLinkHandle*> owner(&linker, api.destroy);

  std::string problem;
  for (const auto& [name, bytes] : inputs) {
    if (api.add(linker, NVJITLINK_INPUT_ANY, bytes.data(), bytes.size(), name.c_str()) == NVJITLINK_SUCCESS) continue;
    problem = kiln::format("error: '{}' has no device code that can be linked for {}\n", name, arch);
    break;
  }
  const bool is_linked = problem.empty() && api.complete(linker) == NVJITLINK_SUCCESS;
  Translation linked{.log = api.fetch(linker, "ErrorLog") + "\n" + problem + api.fetch(linker, "InfoLog")};
  std::erase(linked.log, '\0');
  if (is_linked) linked.code = api.fetch(linker, mode == LinkMode::to_ptx ? "LinkedPtx" : "LinkedCubin");
  return linked;
}

}  // namespace kiln
