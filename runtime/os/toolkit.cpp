#include "os/toolkit.hpp"

#include <sys/utsname.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files.hpp"
#include "os/process.hpp"

namespace kiln {
namespace {

std::optional<std::string> find_library(const std::string& folder, const std::string& name) {
  const std::string plain = kiln::format("lib{}.so", name);
  if (file_exists(path_in(folder, plain))) return path_in(folder, plain);
  // Run-time packages have the versioned name alone.
  std::optional<std::string> newest;
  for (const std::string& file : list_folder(folder)) {
    if (file.starts_with(plain + ".")) newest = path_in(folder, file);
  }
  return newest;
}

std::string machine_name() {
  utsname system{};
  uname(&system);
  return static_cast<const char*>(system.machine);
}

std::string target_folder() {
  return kiln::format("targets/{}-linux", machine_name() == "aarch64" ? "sbsa" : machine_name());
}

std::optional<std::string> find_library_under(const std::string& root, const std::string& name) {
  for (const std::string& folder :
       {target_folder() + "/lib", {"lib64"}, "lib/" + machine_name() + "-linux-gnu", {"lib"}, {"extras/CUPTI/lib64"}}) {
    if (auto path = find_library(path_in(root, folder), name)) return path;
  }
  return std::nullopt;
}

std::optional<Toolkit> toolkit_at(const std::string& root) {
  Toolkit toolkit{.root = root};
  if (const auto nvrtc = find_library_under(root, "nvrtc")) toolkit.library_folder = folder_of(*nvrtc);
  for (const std::string& folder : {path_in(root, target_folder() + "/include"), path_in(root, "include")}) {
    if (toolkit.include_folders.empty() && file_exists(path_in(folder, "cuda_fp16.h"))) {
      toolkit.include_folders = {folder, path_in(folder, "cccl")};
    }
  }
  if (toolkit.library_folder.empty() || toolkit.include_folders.empty()) return std::nullopt;
  return toolkit;
}

std::vector<std::string> candidate_roots() {
  if (const auto chosen = environment("KILN_CUDA_HOME")) return {*chosen};
  std::vector<std::string> roots;
  for (const auto& root : {environment("CUDA_HOME"),
                           environment("CUDA_PATH"),
                           {KILN_BUILD_TOOLKIT},
                           {"/usr/local/cuda"},
                           {"/opt/cuda"},
                           environment("CONDA_PREFIX"),
                           {"/usr"}}) {
    if (root) roots.push_back(*root);
  }
  return roots;
}

}  // namespace

std::string Toolkit::library(const std::string& name) const {
  if (auto path = find_library(library_folder, name)) return *path;
  fail(Status::environment_error, {}, "the CUDA toolkit at {} has no lib{}.so: install that part of it", root, name);
}

std::optional<std::string> Toolkit::program(const std::string& name) const {
  if (auto path = find_program(path_in(root, "bin/" + name))) return path;
  return find_program(name);
}

Toolkit find_toolkit() {
  const std::vector<std::string> roots = candidate_roots();
  for (const std::string& root : roots) {
    if (auto toolkit = toolkit_at(root)) return *toolkit;
  }
  fail(Status::environment_error, {},
       "no CUDA toolkit with NVRTC and headers is in {}: install one (12.4 or later), or set KILN_CUDA_HOME",
       join(roots));
}

std::optional<std::string> find_cutlass() {
  std::vector<std::string> roots = candidate_roots();
  if (const auto chosen = environment("CUTLASS_PATH")) roots.insert(roots.begin(), *chosen);
  const std::string data = environment("XDG_DATA_HOME").value_or(environment("HOME").value_or("") + "/.local/share");
  roots.push_back(path_in(data, "kiln/cutlass"));
  for (const std::string& root : roots) {
    if (file_exists(path_in(root, "include/cute/tensor.hpp"))) return real_path(path_in(root, "include"));
  }
  return std::nullopt;
}

std::string find_cuda_library(const std::string& name, int major_version) {
  std::vector<std::string> roots = candidate_roots();
  // Those of the toolkit that compiles come first.
  attempt([&] { roots.insert(roots.begin(), find_toolkit().root); });
  for (const std::string& root : roots) {
    if (auto path = find_library_under(root, name)) return *path;
  }
  return kiln::format("lib{}.so.{}", name, major_version);
}

}  // namespace kiln
